const byId = (id) => document.getElementById(id);

// Text goes in only as text nodes, so no output can become markup.
function element(tag, children = [], className = "") {
  const node = document.createElement(tag);
  node.append(...[children].flat(Infinity));
  node.className = className;
  return node;
}
