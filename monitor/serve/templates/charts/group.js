// Charts that share a range of steps and a cursor. What they show is kept in the URL.

const HAS_ADDRESS = location.protocol !== "about:"; // The frame in a notebook has none.

// A subclass gives:
//   load(data)          sets `full`, the first and last step
//   offered()           the title and the URL's word of each key that the reader can add
//   charts()            what to show: each has a `name`, a `title` and a `key`; an added one its `word`
//   draw(chart, figure) gives its Plot
//   stops(chart)        the points that the cursor can be on, by step
//   pick(figure, at)    the cursor for a pointer
//   read(chart, plot)   the value and the note to show, and `who` it is of, at the cursor if there is one
class ChartGroup {
  constructor(root) {
    this.root = root;
    this.prefix = root.dataset.prefix; // Of its parameters, where a page has several groups.
    this.figures = new Map(); // By the name of their chart.
    this.cursor = this.selection = null;
    this.find(".charts").replaceChildren();
    this.find(".tools").hidden = false;
    this.readAddress(location.search);
    this.find(".keys").addEventListener("change", ({ target: { value } }) => this.add(value));
    root.addEventListener("click", ({ target }) => {
      const name = target.closest("figure button")?.closest("figure").dataset.signal;
      if (name) this.show({ key: this.view.key.filter((word) => word !== this.figures.get(name).chart.word) });
    });
  }

  add(word) {
    this.show({ key: [...this.view.key, word] });
    [...this.figures.values()].at(-1).element.scrollIntoView({ block: "nearest" });
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  // Takes the page's latest data.
  update() {
    if (this.source === this.root.dataset.charts) return;
    this.source = this.root.dataset.charts;
    this.load(JSON.parse(this.source));
    if (this.full[0] === this.full[1]) this.full = [this.full[0] - 1, this.full[1] + 1];
    this.render();
  }

  readAddress(search) {
    const own = [...new URLSearchParams(search)].filter(([name]) => name.startsWith(this.prefix));
    const view = new URLSearchParams(own.map(([name, value]) => [name.slice(this.prefix.length), value]));
    this.view = { steps: view.get("steps"), attempt: view.get("attempt"), run: view.get("run"), key: view.getAll("key") };
  }

  // With `undoable`, Back returns to the view before.
  writeAddress(undoable) {
    if (!HAS_ADDRESS) return;
    const address = new URL(location.href);
    for (const [name, value] of Object.entries(this.view)) {
      address.searchParams.delete(this.prefix + name);
      for (const each of [value ?? []].flat()) address.searchParams.append(this.prefix + name, each);
    }
    if (address.searchParams.toString() === new URLSearchParams(location.search).toString()) return;
    if (this.prefix) address.hash = this.root.id;
    history[undoable ? "pushState" : "replaceState"](history.state, "", address.pathname + address.search + address.hash);
  }

  show(changes, undoable = true) {
    Object.assign(this.view, changes);
    this.render();
    this.writeAddress(undoable);
  }

  // The steps in view. A range with no end follows a live run.
  get range() {
    const [low, high] = this.full;
    const [, from = low, to = high] = /^(-?\d+)-(-?\d+)?$/.exec(this.view.steps) ?? [];
    const [first, last] = [Math.max(from, low), Math.min(to, high)];
    return first < last ? [first, last] : this.full;
  }

  // The view of a range, which is moved to lie within the steps that there are.
  viewOf(first, last) {
    const [low, high] = this.full;
    const span = clamp(Math.round(last - first), 2, Infinity);
    if (span >= high - low) return { steps: null };
    first = clamp(Math.round(first), low, high - span);
    return { steps: `${first}-${first + span < high ? first + span : ""}` };
  }

  // `pixels` is the width of each chart, where that cannot be measured.
  render(pixels = 0) {
    const charts = this.charts();
    const grid = this.find(".charts");
    const old = this.figures;
    this.figures = new Map(charts.map((chart) => [chart.name, old.get(chart.name) ?? this.newFigure(chart)]));
    for (const [name, { element }] of old) if (!this.figures.has(name)) element.remove();
    [...this.figures.values()].forEach(({ element }, at) => {
      if (grid.children[at] !== element) grid.insertBefore(element, grid.children[at] ?? null);
    });
    this.steps = new Axis(...this.range);
    const widths = [...grid.children].map((element) => pixels || element.querySelector("figcaption").clientWidth || 600);
    charts.forEach((chart, at) => {
      const figure = Object.assign(this.figures.get(chart.name), { chart, pixels: widths[at] });
      figure.plot = this.draw(chart, figure);
    });
    this.showTools();
    this.showReadings();
  }

  newFigure({ name, title, word }) {
    const element = this.find("template").content.firstElementChild.cloneNode(true);
    const svg = element.querySelector(".plot");
    element.dataset.signal = name;
    Object.assign(element.querySelector("b"), { textContent: title, title }); // A long one is cut short.
    element.querySelector("button").hidden = !word;
    svg.setAttribute("aria-label", `${title} by step`);
    return { element, svg };
  }

  showTools() {
    const [[first, last], [low, high]] = [this.range, this.full];
    this.root.querySelectorAll(".tools input").forEach((input, at) => {
      if (input === document.activeElement && input.value !== input.defaultValue) return; // It is being typed in.
      input.value = input.defaultValue = grouped(this.range[at]);
      input.style.width = `${grouped(high).length + 3}ch`;
    });
    const whole = first === low && last === high;
    const spent = { earlier: first === low, later: last === high, in: last - first <= 2, out: whole, all: whole };
    for (const button of this.root.querySelectorAll("[data-zoom]")) button.ariaDisabled = spent[button.dataset.zoom];
    const keys = this.offered().filter(([, word]) => !this.view.key.includes(word));
    setOptions(this.find(".keys"), [["Plot another key…", ""], ...keys], "");
  }

  point(cursor) {
    this.cursor = cursor;
    this.showReadings();
  }

  showReadings() {
    if (this.cursor && !(this.steps.low <= this.cursor.step && this.cursor.step <= this.steps.high)) this.cursor = null;
    for (const { element, svg, chart, plot, remarks } of this.figures.values()) {
      plot.overlay.replaceChildren();
      if (this.selection) plot.drawSpan(plot.overlay, "selection", ...this.selection);
      if (this.cursor) plot.drawRule(plot.overlay, "pointer", this.cursor.step);
      const { value, note, who = "" } = this.read(chart, plot);
      const [output, key, where] = ["output", ".key", ".where"].map((selector) => element.querySelector(selector));
      output.ariaLive = this.cursor && svg === document.activeElement ? "polite" : "off";
      setValue(output, value);
      setText(where, note);
      setText(element.querySelector("bdi"), who);
      setText(key, [...(remarks ?? []), plot.values.base && "log scale", chart.key].filter(Boolean).join(" · "));
    }
  }
}

// Text that has not changed stays selected.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Decimals past the sixth significant digit are fainter, so that a value can be read at a glance.
function setValue(output, text) {
  if (output.textContent === text) return;
  const [, rest] = /^-?[0.]*(?=[1-9])(?:\d[.,]?){6}([\d.,]*)$/.exec(text) ?? [];
  const faint = text.includes(".") && rest ? rest.split(".").at(-1) : "";
  const span = Object.assign(document.createElement("span"), { className: "muted", textContent: faint });
  output.replaceChildren(text.slice(0, text.length - faint.length), span);
}

// The item with the lowest score; of equals, the last.
function lowest(items, score) {
  let [best, least] = [undefined, Infinity];
  for (const item of items) if (score(item) <= least) [best, least] = [item, score(item)];
  return best;
}

function nearest(points, step) {
  const at = indexAt(points, step);
  return lowest(points.slice(Math.max(at - 1, 0), at + 1), (point) => Math.abs(point.step - step));
}

// A list that is open stays so, unless its options change.
function setOptions(select, options, chosen) {
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([label, value]) => new Option(label, value)));
  }
  if (select.value !== String(chosen)) select.value = chosen;
  select.hidden = options.length < 2;
}
