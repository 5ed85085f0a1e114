// Finds the page's groups of charts, and keeps them up with its data, its address and its size.

const DRAWN_AT_ONCE = 12; // The others of a long report wait until they are scrolled to.
const PRINTED_WIDTH = 205; // Of a chart, in pixels, at three to a row: see print.css.
const groups = new Map(); // By their element.

function groupOf(root) {
  if (!groups.has(root)) {
    groups.set(root, new ("sweep" in root.dataset ? SweepCharts : RunCharts)(root));
    new Zoom(groups.get(root));
    groups.get(root).update();
    resized.observe(root);
  }
  return groups.get(root);
}

const nearView = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && groupOf(target)),
  { rootMargin: "100% 0px" },
);
const resized = new ResizeObserver((entries) => {
  for (const { target, contentRect: { width } } of entries) {
    const group = groups.get(target);
    if (group && width && width !== (group.width ?? width)) requestAnimationFrame(() => group.render());
    if (group) group.width = width;
  }
});

function findGroups() {
  for (const [root, group] of groups) {
    if (root.isConnected) group.update();
    else groups.delete(root);
  }
  document.querySelectorAll("[data-charts]").forEach((root, at) => {
    if (at < DRAWN_AT_ONCE) groupOf(root);
    else nearView.observe(root);
  });
}

// An incident's link to its own steps.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-steps]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const group = groupOf(link.closest("article").querySelector("[data-charts]"));
  const { steps, attempt = null, signal, onset } = link.dataset;
  group.show({ steps, attempt });
  group.root.scrollIntoView();
  (group.figures.get(signal) ?? [...group.figures.values()][0]).svg.focus({ preventScroll: true });
  group.point({ step: Number(onset), attempt: group.chosen });
});
addEventListener("popstate", () => {
  for (const group of HAS_ADDRESS ? groups.values() : []) {
    const before = JSON.stringify(group.view);
    group.readAddress(location.search);
    if (JSON.stringify(group.view) !== before) group.render();
  }
});
// In a report, a run's link to its sweep picks it out there.
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[data-compare]");
  if (link) groupOf(document.querySelector(`${link.hash}-charts`)).show({ run: link.dataset.compare }, false);
});
addEventListener("beforeprint", () => {
  for (const root of document.querySelectorAll("[data-charts]")) groupOf(root).render(PRINTED_WIDTH * ("sweep" in root.dataset ? 3 : 1));
});
addEventListener("afterprint", () => groups.forEach((group) => group.render()));
document.addEventListener("refreshed", findGroups);
findGroups();
