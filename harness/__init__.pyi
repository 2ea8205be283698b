from .analysis.comparison import Comparison as Comparison, SystemsFailed as SystemsFailed
from .commands.chat import Chat as Chat
from .commands.check.check import check as check
from .commands.compare import compare_systems as compare_systems
from .commands.correct import correct_with as correct_with
from .commands.exports.dialdoc import export_dialdoc as export_dialdoc
from .commands.exports.mtrag import export_mtrag as export_mtrag
from .commands.exports.results import (
    export_results as export_results,
    merge_results as merge_results,
)
from .commands.exports.trec import export_trec as export_trec
from .commands.listing import available as available
from .commands.load import load_comparison as load_comparison
from .commands.report import write_report as write_report
from .commands.reproduce import reproduce as reproduce
from .commands.run import run as run
from .commands.score import score as score
from .commands.sheets import export_sheets as export_sheets, import_sheets as import_sheets
from .errors import HarnessError as HarnessError, InputError as InputError
from .leaderboards.add import add_entries as add_entries
from .leaderboards.build import build_leaderboard as build_leaderboard
from .metrics.metric import (
    Explained as Explained,
    Failed as Failed,
    Metric as Metric,
    Statistic as Statistic,
    percentage as percentage,
    ratio as ratio,
)
from .metrics.outputs import Outputs as Outputs
from .records import (
    Chunk as Chunk,
    Collection as Collection,
    Context as Context,
    Conversation as Conversation,
    Document as Document,
    Example as Example,
    Grounding as Grounding,
    Hit as Hit,
    Likelihood as Likelihood,
    Passage as Passage,
    Prediction as Prediction,
    Turn as Turn,
)
from .split import Split as Split, collect as collect, conversation_of as conversation_of
from .suites.inspection import data_stats as data_stats, load_suite as load_suite
from .suites.overlaps import audit_data as audit_data
from .suites.suite import Dataset as Dataset, Suite as Suite
from .systems.system import System as System
