// The charts of one run: its signals, and any other keys that the reader adds.

// In pixels: how near the pointer must be to an onset or a point to go to it, and to another attempt.
const [NEAR, OTHER_ATTEMPT] = [3, 20];

class RunCharts extends ChartGroup {
  constructor(root) {
    super(root);
    this.find(".attempts").addEventListener("change", ({ target }) => {
      this.show({ attempt: Number(target.value) === this.latest ? null : target.value });
    });
  }

  load({ shown, others, incidents, attempt, trials, step }) {
    this.shown = shown.map((data) => new Curve(data));
    this.others = new Map(others.map((data) => [data.title, data]));
    this.incidents = incidents;
    this.latest = attempt;
    this.trials = trials;
    this.attempts = new Map(); // The first and last step of each.
    const cover = (attempt, first, last) => {
      const [low, high] = this.attempts.get(attempt) ?? [first, last];
      this.attempts.set(attempt, [Math.min(low, first), Math.max(high, last)]);
    };
    for (const { attempt, points } of this.shown.flatMap((curve) => curve.parts)) {
      cover(attempt, points[0].step, points.at(-1).step);
    }
    if (step !== null) cover(attempt, step, step);
    const ends = [...this.attempts.values()].flat();
    this.full = [Math.min(...ends), Math.max(...ends)];
  }

  // As "attempt 2", or as "fold 3" if it is a trial's.
  nameOf(attempt) {
    return this.trials[attempt] ?? `attempt ${attempt}`;
  }

  titleOf(attempt) {
    return this.nameOf(attempt).replace(/^./, (letter) => letter.toUpperCase());
  }

  // The attempt that is drawn in colour.
  get chosen() {
    return this.attempts.has(Number(this.view.attempt ?? NaN)) ? Number(this.view.attempt) : this.latest;
  }

  // The step from which an attempt does not lead up to the chosen one, because it was done again.
  redoneFrom(attempt) {
    if (attempt > this.chosen) return -Infinity;
    const later = [...this.attempts].filter(([other]) => attempt < other && other <= this.chosen);
    return Math.min(...later.map(([, [first]]) => first));
  }

  charts() {
    const added = [...new Set(this.view.key)].filter((key) => this.others.has(key)).map((key) => this.others.get(key));
    return [...this.shown, ...added.map((data) => (data.curve ??= new Curve({ ...data, word: data.title })))];
  }

  // Each attempt's points in and beside the view. A stair goes on to the end of its attempt.
  partsInView(curve) {
    return curve.parts.map(({ attempt, points }) => {
      const end = this.attempts.get(attempt)?.[1];
      if (curve.stairs && points.at(-1).step < end) points = [...points, { ...points.at(-1), step: end }];
      const meets = points[0].step <= this.steps.high && this.steps.low <= points.at(-1).step;
      return { attempt, points: meets ? between(points, ...this.range, 6) : [] };
    });
  }

  draw(curve, figure) {
    const parts = this.partsInView(curve);
    const ahead = this.steps.high === this.full[1] && this.chosen === this.latest;
    const forecast = ahead && curve.forecast;
    const scaled = parts.flatMap(({ points }) => {
      const inside = between(points, ...this.range);
      if (curve.stairs) return [...points.filter(({ step }) => step <= this.steps.low).slice(-1), ...inside];
      return inside.length > 2 ? inside : between(points, ...this.range, inside[0]?.thinned ? 3 : 1);
    });
    const values = scaled.filter(isFinitePoint).map((point) => point.value);
    if (forecast) values.push(...forecast.lower, ...forecast.upper);
    const strip = ahead && this.shown.some((each) => each.forecast) ? FORECAST_STRIP : 0;
    const plot = new Plot(figure.svg, this.steps, Axis.around(values, curve.stairs), strip);
    plot.drawAxes(figure.pixels, values.length > 0);
    for (const incident of this.incidents) this.drawIncident(plot, incident, [curve.name, null].includes(incident.signal));
    for (const kind of ["redone", ""]) {
      for (const { attempt, points } of parts) {
        const cut = indexAt(points, this.redoneFrom(attempt));
        const own = kind ? (cut < points.length ? points.slice(Math.max(cut - 1, 0)) : []) : points.slice(0, cut);
        plot.drawCurve(own, kind, curve.stairs);
        plot.drawNonfinite(own, kind);
      }
    }
    if (forecast) plot.drawForecast(forecast);
    figure.remarks = [
      plot.curves.querySelector(".band") && "thinned",
      curve.nonfinite && `${grouped(curve.nonfinite)} NaN or inf in all`,
    ];
    return plot;
  }

  // It is shaded only over the curve that it happened to. The other charts mark its onset.
  drawIncident(plot, { attempt, ofTrial, severity, summary, onset, step, end }, isOwn) {
    const redone = this.redoneFrom(attempt);
    const isPast = onset >= redone;
    end ??= this.attempts.get(attempt)?.[1] ?? step;
    if (end < this.steps.low || onset > this.steps.high || !(isOwn || (severity !== "info" && !isPast))) return;
    const group = shape(plot.back, "g", { class: `${isOwn ? "span" : "elsewhere"} ${isPast ? "redone" : severity}` });
    shape(group, "title", {}, isPast && !ofTrial ? `${this.titleOf(attempt)}: ${summary}` : summary);
    if (!isPast) plot.drawRule(group, "onset", onset);
    if (!isOwn) return;
    plot.drawSpan(group, "", onset, isPast ? end : Math.min(end, redone), isPast ? 3 : "100%");
    plot.drawDot(group, "reported", step, isPast ? 1 : 0);
  }

  showTools() {
    super.showTools();
    const attempts = [...this.attempts.keys()].sort((a, b) => b - a);
    const label = (attempt) => `${this.titleOf(attempt)}${attempt === this.latest ? " (latest)" : ""}`;
    setOptions(this.find(".attempts"), attempts.map((attempt) => [label(attempt), attempt]), this.chosen);
  }

  offered() {
    return [...this.others.keys()].sort().map((key) => [key, key]);
  }

  // A stair has a value at any step, so the cursor goes by the other signals' steps too.
  partsToPick(curve) {
    return (curve.stairs ? this.shown : [curve]).flatMap((each) => each.parts);
  }

  stops(curve) {
    const stops = this.partsToPick(curve).flatMap(({ attempt, points }) => {
      return points.slice(0, indexAt(points, this.redoneFrom(attempt))).map(({ step }) => ({ step, attempt }));
    });
    return stops.sort((a, b) => a.step - b.step);
  }

  pick({ chart, plot }, { step, stepsPerPixel, y, height }) {
    const fromPointer = ({ value }) => Math.abs((Number.isFinite(value) ? plot.y(value) / 100 : 1) * height - y);
    const offered = this.partsToPick(chart).flatMap(({ attempt, points }) => {
      const inView = between(points, ...this.range);
      const near = between(inView, step - NEAR * stepsPerPixel, step + NEAR * stepsPerPixel);
      const across = (point) => Math.abs(point.step - step) / stepsPerPixel;
      // One failure may set in at neighbouring steps in several signals. The chart's own goes first.
      const onsets = (incidents) => near.filter((point) => incidents.some((it) => it.attempt === attempt && it.onset === point.step));
      const own = this.incidents.filter(({ signal }) => signal === chart.name);
      const onset = lowest(onsets(own), across) ?? lowest(onsets(this.incidents), across);
      // A spike is one pixel wide, so it draws a pointer that is near its tip.
      const tip = !chart.stairs && lowest(near.filter((point) => fromPointer(point) < 2 * NEAR), across);
      const point = onset ?? (tip || nearest(inView, step));
      if (!point) return [];
      const aside = chart.stairs ? 0 : fromPointer(point);
      const distance = 20 * across(point) + aside + OTHER_ATTEMPT * (point.step >= this.redoneFrom(attempt));
      return { step: point.step, attempt, distance };
    });
    return lowest(offered, ({ distance }) => distance) ?? null;
  }

  read(curve, plot) {
    const { step, attempt } = this.cursor ?? {};
    if (!this.cursor) return { value: brief(Number(curve.latest ?? curve.points.at(-1).value), curve.derived ? 4 : 6), note: "latest" };
    const { point, range, before } = curve.at(step, attempt);
    const note = `at step ${grouped(step)}${this.attempts.size > 1 ? `, ${this.nameOf(attempt)}` : ""}`;
    if (range) return { value: [...new Set(range.map((end) => brief(end, 4)))].join(" to "), note: `thinned ${note}` };
    if (!point) return { value: "not logged", note: before ? `${note} (${brief(before.value, 4)} at ${grouped(before.step)})` : note };
    plot.drawDot(plot.overlay, "read", step, isFinitePoint(point) ? plot.y(point.value) : 100);
    return { value: curve.derived ? brief(point.value, 4) : asLogged(point.value), note };
  }
}
