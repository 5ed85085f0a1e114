// Brings an element up to date in place, so that focus, selections and clicks outlast an update.
"use strict";

// What the reader or a script has set on an element stays as it is.
const KEPT_ATTRIBUTES = new Set(["open", "hidden"]);

function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (KEPT_ATTRIBUTES.has(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (!("ownChildren" in node.dataset)) placeChildren(node, patchedChildren(node, fresh)); // A script draws them.
}

// A node is only ever updated from its like: one run's link never turns into another's.
function identityOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const { path, body, signal } = node.dataset;
  return [node.nodeName, node.id || [node.classList[0], node.getAttribute("href"), path, body, signal]].join();
}

function patchedChildren(parent, fresh) {
  const unused = new Map();
  for (const child of parent.childNodes) {
    const identity = identityOf(child);
    if (!unused.has(identity)) unused.set(identity, []);
    unused.get(identity).push(child);
  }
  return [...fresh.childNodes].map((freshChild) => {
    const child = unused.get(identityOf(freshChild))?.shift();
    if (child) patch(child, freshChild);
    return child ?? freshChild;
  });
}

// To move a node is to lose the focus and the selection in it, so the others move around it.
function placeChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    while (child !== next && child.parentNode === parent && isInUse(child)) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function isInUse(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (!selection.isCollapsed && node.contains(selection.anchorNode));
}
