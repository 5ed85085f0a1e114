// Any logged key of a sweep's runs, as the lines of one chart.

const MEANS = 120; // To a line. More would be noise upon noise.

function keyChart(title, name, runs) {
  const lines = runs.flatMap((about) => {
    const data = curvesOf(about).find((curve) => curve.name === name);
    const points = data ? meansOf(new Curve(data)) : [];
    return points.length ? { run: about.run, points } : [];
  });
  const isSmoothed = lines.some(({ points }) => points.some((point) => point.count > 1));
  return { name, title, lines, word: name, key: isSmoothed ? "smoothed" : "" };
}

// The daemon sends them along. A report has them already, in the run's own section.
function curvesOf(about) {
  if (!about.curves) {
    const { shown = [], others = [] } = JSON.parse(document.getElementById(`${about.anchor}-charts`)?.dataset.charts ?? "{}");
    about.curves = [...shown, ...others];
  }
  return about.curves;
}

// Of the finite values at steps that were not done again. Of a thinned stretch, the middle of its range.
function meansOf(curve) {
  const kept = curve.parts.reduce((earlier, { points }) => [...between(earlier, -Infinity, points[0].step - 1), ...points], []);
  const size = Math.max(Math.ceil((curve.points.at(-1).place + 1) / MEANS), curve.width);
  const finite = kept.filter(isFinitePoint);
  return equalRuns(finite, ({ place }) => Math.floor(place / size)).map(([from, to]) => {
    const mean = (field) => finite.slice(from, to).reduce((sum, point) => sum + point[field] / (to - from), 0);
    return { step: Math.round(mean("step")), value: mean("value"), count: to - from };
  });
}
