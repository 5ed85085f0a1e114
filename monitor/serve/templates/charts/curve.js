// One key's points, as chart.py sends them, and what they say of a step.

// Fewer consecutive values than this, amid thinned ones, are extremes that happen to be neighbours.
const UNTHINNED = 7;

function summed(differences) {
  let total = 0;
  return differences.map((difference) => (total += difference));
}

// The index of the first point at or after a step.
function indexAt(points, step) {
  let [low, high] = [0, points.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (points[middle].step < step) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The points from one step to another, and so many more on either side.
function between(points, first, last, more = 0) {
  return points.slice(Math.max(indexAt(points, first) - more, 0), indexAt(points, Math.floor(last) + 1) + more);
}

const isFinitePoint = (point) => Number.isFinite(point.value);

class Curve {
  constructor({ steps, values, places, attempts, width, ...about }) {
    Object.assign(this, about);
    places = places && summed(places);
    const starts = new Map(attempts.map(([attempt, place]) => [place, attempt]));
    this.parts = []; // The steps of each only rise.
    this.points = summed(steps).map((step, at) => {
      const place = places?.[at] ?? at;
      return { step, value: Number(values[at]), place, stretch: Math.floor(place / width), thinned: false };
    });
    for (const point of this.points) {
      const part = this.parts.at(-1);
      const attempt = starts.get(point.place) ?? part?.attempt ?? attempts[0][0] - 1;
      if (attempt === part?.attempt && point.step >= part.points.at(-1).step) part.points.push(point);
      else this.parts.push({ attempt, points: [point] });
    }
    if (places) for (const { points } of this.parts) markThinned(points);
  }

  // The point that was logged at a step, or else the `range` of a thinned stretch, or the point `before`.
  at(step, attempt) {
    const parts = this.parts.filter((part) => part.attempt === attempt && part.points[0].step <= step);
    const { points = [] } = parts.findLast((part) => part.points.at(-1).step >= step) ?? parts.at(-1) ?? {};
    const next = indexAt(points, step + 1);
    const [before, after] = [points[next - 1], points[next]];
    if (before?.step === step) return { point: before };
    if (after?.place > before?.place + 1) {
      const near = this.points.filter(({ stretch }) => before.stretch <= stretch && stretch <= after.stretch);
      const values = Float64Array.from(near.filter(isFinitePoint), (point) => point.value).sort();
      return { range: values.length ? [values[0], values.at(-1)] : [near[0].value] };
    }
    return this.stairs ? { point: before } : { before };
  }
}

function markThinned(points) {
  let start = 0;
  for (let at = 1; at <= points.length; at++) {
    if (points[at]?.place === points[at - 1].place + 1) continue;
    if (at - start < UNTHINNED && at - start < points.length) {
      for (const point of points.slice(start, at)) point.thinned = true;
    }
    start = at;
  }
}
