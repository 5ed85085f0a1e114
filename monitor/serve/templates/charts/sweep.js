// The charts of a sweep: a line for each run, and those that are behind marked.

const MOST_NAMED = 3;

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

  load({ charts, behind }) {
    this.behind = new Set(behind);
    this.full = [Infinity, -Infinity];
    this.all = charts.map(({ lines, ...about }) => {
      lines = lines.map(({ run, steps, values }) => {
        const points = summed(steps).map((step, at) => ({ step, value: values[at] }));
        this.full = [Math.min(this.full[0], points[0].step), Math.max(this.full[1], points.at(-1).step)];
        return { run, points };
      });
      return { ...about, lines };
    });
  }

  charts() {
    return this.all;
  }

  draw({ lines }, figure) {
    const inView = lines.map(({ run, points }) => ({ run, points: between(points, ...this.range, 1) }));
    const values = inView.flatMap(({ points }) => points.map((point) => point.value));
    const plot = new Plot(figure.svg, this.steps, Axis.around(values, false));
    plot.drawAxes(figure.pixels, true);
    const behind = inView.filter(({ run }) => this.behind.has(run));
    const others = inView.filter(({ run }) => !this.behind.has(run));
    for (const [kind, some] of [["sibling", others], ["behind", behind]]) {
      for (const { points } of some) shape(plot.curves, "path", { class: `curve ${kind}`, d: plot.line(points) });
    }
    for (const { run, points } of figure.chart === this.all[0] ? behind.slice(0, MOST_NAMED) : []) {
      const end = between(points, ...this.range).at(-1);
      if (!end) continue;
      const [x, y] = [plot.x(end.step), plot.y(end.value)];
      const place = { x: percent(x), y: percent(y), dy: y > 85 ? -10 : 20 };
      shape(plot.front, "text", { class: `behind ${x > 50 ? "end" : "start"}`, ...place }, `${run.slice(-36)} is behind`);
    }
    return plot;
  }

  stops({ lines }) {
    const { run, points } = lines.find(({ run }) => this.behind.has(run)) ?? lines[0];
    return (lines.find(({ run }) => run === this.cursor?.run)?.points ?? points).map(({ step }) => ({ step, run: this.cursor?.run ?? run }));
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
    const line = lines.find(({ run }) => run === (this.cursor?.run ?? this.row));
    plot.curves.querySelector(".chosen")?.remove();
    if (!line) return { value: "", note: "" };
    const kind = this.behind.has(line.run) ? "behind" : "";
    shape(plot.curves, "path", { class: `curve chosen ${kind}`, d: plot.line(between(line.points, ...this.range, 1)) });
    if (!this.cursor) return { value: line.run, note: "" };
    const { step, value } = nearest(line.points, this.cursor.step);
    const others = this.valuesAt(lines, step).filter(({ run }) => run !== line.run);
    const median = others.length && (others[others.length >> 1].value + others[(others.length - 1) >> 1].value) / 2;
    plot.drawDot(plot.overlay, "read", step, plot.y(value));
    const note = `around step ${grouped(step)}${others.length ? `; the others' median is ${brief(median, 4)}` : ""}`;
    return { value: `${line.run}: ${brief(value, 4)}`, note };
  }
}
