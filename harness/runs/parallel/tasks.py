"""A plan's model stages as tasks for other processes, and what such a process does with one."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError
from harness.files import hash_value, write_bytes
from harness.progress import say
from harness.runs.executor import Executor
from harness.runs.freshness import Freshness
from harness.runs.metric_plan import SystemRun
from harness.runs.model_stages import ModelStage, Train
from harness.runs.options import RunOptions
from harness.runs.planning import Plan, Planner
from harness.runs.stage import Stage
from harness.store.failures import explain_failure
from harness.store.store import Store
from harness.systems.system import NetworkSystem

# A task whose process dies, rather than fails, goes on from its checkpoint this often.
ATTEMPTS = 5


@dataclass(frozen=True)
class WorkerRequest:
    """All that a worker needs. It plans the run again, since stages hold whole data sets."""

    planner: Planner
    options: RunOptions
    label: str
    recipes: list[str]
    failure_file: Path
    freshness: Freshness

    def __call__(self) -> None:
        options = self.options
        try:
            stages = self.planner(options, "standard").stages
            if not stages.keys() >= set(self.recipes):
                raise HarnessError(
                    "its machine resolves the data or the settings differently from this one; "
                    "if its hardware lacks bfloat16, add --set precision=float32"
                )
            executor = Executor(Store(options.out), freshness=self.freshness)
            executor.finish(self.label, map(stages.__getitem__, self.recipes))
        except Exception as error:
            why = explain_failure(error, self.failure_file.with_suffix(".txt"))
            write_bytes(self.failure_file, why.encode(errors="replace"))
            sys.exit(why)


@dataclass(eq=False)
class Task:
    """A training, or all that one model computes from the same earlier tasks."""

    key: str
    label: str
    needs: set["Task"]
    stages: dict[str, Stage] = field(default_factory=dict)
    system_runs: list[SystemRun] = field(default_factory=list)
    deaths: int = 0

    @property
    def is_small(self) -> bool:
        """Whether several like it fit on a large GPU. A pretrained model may need all of one."""
        models = (each.model for each in self.stages.values() if isinstance(each, ModelStage))
        return all(isinstance(each.system, NetworkSystem) for each in models)

    @property
    def title(self) -> str:
        return f"{self.label}: {', '.join(dict.fromkeys(s.title for s in self.stages.values()))}"


class TaskBoard:
    """The tasks that the store lacks, each after those that it needs, and how they have ended."""

    def __init__(self, plan: Plan, options: RunOptions, executor: Executor) -> None:
        self._executor, self.logs = executor, executor.store.root.absolute() / "logs"
        # A worker sees only its own GPU.
        device = (plan.device or "auto").partition(":")[0]
        self.options = replace(options, executor="local", preset=plan.preset, device=device)  # type: ignore[arg-type]
        self._planner = plan.planner
        self._tasks: dict[str, Task] = {}
        for system_run in plan.system_runs:
            for stage in system_run.targets:
                self._add(stage, system_run)
        self.open = list(self._tasks.values())
        self._failures: dict[Task, str] = {}
        for task in self.open:
            self._failure_file(task).unlink(missing_ok=True)

    def _add(self, stage: Stage, system_run: SystemRun) -> set[Task]:
        """The tasks after which `stage` is stored, or is cheap enough for anyone to run."""
        if self._executor.stored(stage):
            return set()
        needs = {task for each in stage.upstream().values() for task in self._add(each, system_run)}
        if not isinstance(stage, ModelStage) or stage.model.system.floor:
            return needs
        work = stage.recipe if isinstance(stage, Train) else stage.model.identity()
        key = hash_value([work, sorted(each.key for each in needs)])[:16]
        task = self._tasks.setdefault(key, Task(key, system_run.title, needs))
        task.stages[stage.recipe] = stage
        task.system_runs.append(system_run)
        return {task}

    def order(self, task: Task) -> WorkerRequest:
        recipes, freshness = list(task.stages), self._executor.freshness
        failure = self._failure_file(task)
        return WorkerRequest(self._planner, self.options, task.label, recipes, failure, freshness)

    def is_ready(self, task: Task) -> bool:
        return task.needs.isdisjoint(self.open)

    def settle(self, task: Task, log: Path) -> None:
        """Its process has ended. It stays open if it is to run again."""
        if all(map(self._executor.stored, task.stages.values())):
            self.open.remove(task)
            say(f"{task.title}: done")
        elif self._failure_file(task).exists():
            self._fail(task, self._failure_file(task).read_text(encoding="utf-8"))
        elif self.is_ready(task):
            task.deaths += 1
            if task.deaths < ATTEMPTS:
                say(f"{task.title}: its process was ended, so it goes on in a new one")
            else:
                self._fail(task, f"its process was ended {ATTEMPTS} times; see {log}")

    def failures(self) -> dict[SystemRun, str]:
        return {each: why for task, why in self._failures.items() for each in task.system_runs}

    def _fail(self, task: Task, why: str) -> None:
        self.open.remove(task)
        self._failures[task] = why
        for each in list(self.open):
            if task in each.needs and each in self.open:
                self._fail(each, why)

    def _failure_file(self, task: Task) -> Path:
        return self.logs / f"{task.key}.failed"
