// The charts of a sweep: a line for each run, with the failed, the laggards and the reader's own marked.

const MOST_NAMED = 3;
const BOLD_LETTER = 8.5; // In pixels.
const LINE_KINDS = ["sibling", "behind", "failed", "picked"]; // The last is drawn on top.

class SweepCharts extends ChartGroup {
  constructor(root) {
    super(root);
    // A row of the table below brings out its run's line.
    for (const type of ["pointerover", "focusin"]) {
      document.addEventListener(type, ({ target }) => {
        const row = root.parentElement?.contains(target) ? target.closest("[data-run]") : null;
        if (row?.dataset.run === this.row) return;
        this.row = row?.dataset.run;
        this.showReadings();
      });
    }
  }

  load({ charts, runs, keys, picked }) {
    this.runs = new Map(runs.map((about) => [about.run, about]));
    Object.assign(this, { keys, cameFrom: picked, added: new Map(), full: [Infinity, -Infinity] });
    this.all = charts.map(({ lines, ...about }) => {
      lines = lines.map(({ run, steps, values }) => {
        const points = summed(steps).map((step, at) => ({ step, value: values[at] }));
        this.full = [Math.min(this.full[0], points[0].step), Math.max(this.full[1], points.at(-1).step)];
        return { run, points };
      });
      return { ...about, lines };
    });
    this.full[1] = Math.max(this.full[1], ...runs.map(({ step }) => step ?? -Infinity));
  }

  get picked() {
    return this.view.run ?? this.cameFrom;
  }

  // The classes of a run's line.
  kindOf(run) {
    return `${this.runs.get(run).kind}${run === this.picked ? " picked" : ""}`;
  }

  offered() {
    return this.keys;
  }

  add(word) {
    super.add(word);
    if (isLive) refresh(); // The daemon sends the keys that the URL names.
  }

  charts() {
    const wanted = this.keys.filter(([, name]) => this.view.key.includes(name));
    wanted.sort((a, b) => this.view.key.indexOf(a[1]) - this.view.key.indexOf(b[1]));
    for (const [title, name] of wanted.filter(([, name]) => !this.added.has(name))) {
      this.added.set(name, keyChart(title, name, [...this.runs.values()]));
    }
    return [...this.all, ...wanted.map(([, name]) => this.added.get(name))];
  }

  draw({ lines }, figure) {
    const inView = lines.map(({ run, points }) => ({ run, kind: this.kindOf(run), points: between(points, ...this.range, 1) }));
    const values = inView.flatMap(({ points }) => points.map((point) => point.value));
    const plot = new Plot(figure.svg, this.steps, Axis.around(values, false));
    plot.drawAxes(figure.pixels, values.length > 0);
    const layer = ({ kind }) => LINE_KINDS.findLastIndex((each) => kind.endsWith(each));
    for (const { points, kind } of inView.sort((a, b) => layer(a) - layer(b))) {
      const last = points.at(-1);
      shape(plot.curves, "path", { class: `curve ${kind}`, d: plot.line(points) });
      if (points.length === 1) plot.drawDot(plot.front, `dot ${kind}`, last.step, plot.y(last.value));
      if (kind.startsWith("failed") && plot.holds(last.step)) {
        shape(plot.front, "text", { class: "end-mark", x: percent(plot.x(last.step)), y: percent(plot.y(last.value)) }, "×");
      }
    }
    if (figure.chart === this.all[0]) this.nameLines(plot, inView.filter(({ run }) => this.runs.get(run).remark));
    return plot;
  }

  // Each label stands by the end of its line, and clear of the others.
  nameLines(plot, lines) {
    const taken = [];
    for (const { run, points } of lines.slice(-MOST_NAMED)) {
      const [end, { short, remark, kind }] = [between(points, ...this.range).at(-1), this.runs.get(run)];
      if (!end) continue;
      let y = plot.y(end.value) + (plot.y(end.value) > 75 ? -5 : 7);
      while (taken.some((other) => Math.abs(other - y) < 6)) y += plot.y(end.value) > 50 ? -6 : 6;
      taken.push(y);
      const room = Math.max(Math.floor(plot.pixels / BOLD_LETTER) - remark.length, 9);
      const name = short.length > room ? `…${short.slice(1 - room)}` : short;
      const x = Math.max(plot.x(end.step), (100 * (name + remark).length * BOLD_LETTER) / plot.pixels); // Of its end.
      shape(plot.front, "text", { class: `named ${kind}`, x: percent(Math.min(x, 100)), y: percent(y) }, name + remark);
    }
  }

  showTools() {
    super.showTools();
    setText(this.find(".for-picked b"), this.picked ?? "");
    for (const row of this.root.parentElement.querySelectorAll("[data-run]")) {
      row.classList.toggle("picked", row.dataset.run === this.picked);
    }
  }

  stops({ lines }) {
    const first = lines.find(({ run }) => run === (this.cursor?.run ?? this.picked));
    const { run, points = [] } = first ?? lines.find(({ run }) => this.runs.get(run).remark) ?? lines[0] ?? {};
    return points.map(({ step }) => ({ step, run }));
  }

  // The run whose line is next above (1) or below (-1) the cursor's.
  neighbour({ lines }, direction) {
    const ranked = this.valuesAt(lines, this.cursor.step);
    const at = ranked.findIndex(({ run }) => run === this.cursor.run);
    return { ...this.cursor, run: (ranked[at + direction] ?? this.cursor).run };
  }

  // Of the runs that have reached a step, lowest first.
  valuesAt(lines, step) {
    const reached = lines.filter(({ points }) => points[0].step <= step && step <= points.at(-1).step);
    return reached.map(({ run, points }) => ({ run, ...nearest(points, step) })).sort((a, b) => a.value - b.value);
  }

  pick({ chart, plot }, { step, stepsPerPixel, y, height }) {
    const offered = chart.lines.map(({ run, points }) => ({ run, ...nearest(between(points, ...this.range), step) }));
    const distance = (it) => Math.hypot((it.step - step) / stepsPerPixel, (plot.y(it.value) / 100) * height - y);
    return lowest(offered, distance) ?? null;
  }

  read({ lines }, plot) {
    const pointed = this.cursor?.run ?? this.row;
    const line = lines.find(({ run }) => run === (pointed ?? this.picked));
    plot.curves.querySelector(".chosen")?.remove();
    if (!line) return { value: lines.length ? "" : "no values", note: "" };
    const { short: who, kind } = this.runs.get(line.run);
    if (pointed) shape(plot.curves, "path", { class: `curve chosen ${kind}`, d: plot.line(between(line.points, ...this.range, 1)) });
    if (!this.cursor) return { who, value: "", note: "" };
    const { step, value } = nearest(line.points, this.cursor.step);
    const others = this.valuesAt(lines, step).filter(({ run }) => run !== line.run);
    const median = others.length && (others[others.length >> 1].value + others[(others.length - 1) >> 1].value) / 2;
    plot.drawDot(plot.overlay, "read", step, plot.y(value));
    const note = `around step ${grouped(step)}${others.length ? `; others' median ${brief(median, 4)}` : ""}`;
    return { who, value: brief(value, 4), note };
  }
}
