// Axes, and how numbers are written on and beside them.

const LARGEST = 1e300; // Beyond it, the difference of two values could overflow.
const UNITS = [[1e9, "G"], [1e6, "M"], [1e3, "k"]];
const grouped = new Intl.NumberFormat("en", { maximumSignificantDigits: 21 }).format;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rounded = (value, digits) => Number(value.toPrecision(digits));

function written(value) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  return size && (size < 1e-4 || size >= 1e15) ? value.toExponential() : grouped(value || 0);
}

// Whole numbers keep all their digits.
const brief = (value, digits) => written(Math.abs(value) < 10 ** digits ? rounded(value, digits) : Math.round(value));

// Every digit, but for those that come of storing it as a float32 or of changing its unit.
function asLogged(value) {
  if (Number.isInteger(value)) return written(value);
  if (Math.fround(rounded(value, 6)) === value) return written(rounded(value, 6));
  return written(Math.abs(rounded(value, 12) / value - 1) < 4e-16 ? rounded(value, 12) : value);
}

class Axis {
  // On a log scale, `low` and `high` are logarithms to `base`.
  constructor(low, high, base = 0) {
    Object.assign(this, { low, high, base });
  }

  // For finite values. It is logarithmic if they are `halving`, or if most would lie flat otherwise.
  static around(values, halving) {
    const sorted = Float64Array.from(values.length ? values : [0]).sort();
    let [low, high] = [sorted[0], sorted.at(-1)].map((end) => clamp(end, -LARGEST, LARGEST));
    const steep = halving || high > 100 * sorted[(sorted.length - 1) >> 1];
    const base = steep && low > 1 / LARGEST && high > low ? (halving ? 2 : 10) : 0;
    if (base) [low, high] = [low, high].map((end) => Math.log(end) / Math.log(base));
    const flat = high - low <= Math.max(Math.abs(high) * 1e-9, 1 / LARGEST);
    let margin = flat ? (Math.abs(low) > 1 / LARGEST ? Math.abs(low) / 10 : 1) : (high - low) / 12;
    if (base) margin = clamp(margin, high - low < 1 ? 0.51 : 0.25, 1); // A whole power is always on it.
    return new Axis(low - margin, high + margin, base);
  }

  // How far along the axis a value lies: from 0 to 1, if it is on it.
  share(value) {
    if (this.base) value = value > 0 ? Math.log(value) / Math.log(this.base) : this.low;
    return (clamp(value, -LARGEST, LARGEST) - this.low) / (this.high - this.low);
  }

  // Up to `most` round values, each with its label.
  ticks(most, whole = false) {
    const rough = (this.high - this.low) / most;
    const power = 10 ** Math.floor(Math.log10(rough));
    let gap = [1, 2, 5, 10, 20].find((size) => size * power > rough) * power;
    if (whole || this.base) gap = Math.max(gap, 1);
    const first = Math.ceil(this.low / gap);
    const marks = Array.from({ length: Math.floor(this.high / gap) - first + 1 }, (_, at) => (first + at) * gap);
    const values = marks.map((mark) => rounded(this.base ? this.base ** mark : mark, 15));
    const labels = tickLabels(values);
    return values.map((value, at) => ({ value, label: labels[at] }));
  }
}

// All in one notation, which is abridged only where that is short.
function tickLabels(values) {
  const largest = Math.max(...values.map(Math.abs));
  if (largest < 1e-3 || largest >= 1e12) return values.map((value) => (value ? value.toExponential() : "0"));
  const abridged = values.map((value) => {
    const [size, unit] = UNITS.find(([size]) => Math.abs(value) >= size) ?? [1, ""];
    return written(rounded(value / size, 15)) + unit;
  });
  return largest >= 1e5 && abridged.every((label) => label.length <= 6) ? abridged : values.map(written);
}

// A step as it is typed, or as an axis labels it: 200,000 or 200k or 2e5. NaN if it is none.
function readStep(text) {
  const [, digits, letter] = /^(-?[\d.]+(?:e\d+)?)([kMG]?)$/i.exec(text.replace(/[,\s_]/g, "")) ?? [];
  const [size] = UNITS.find(([, unit]) => unit.toLowerCase() === letter?.toLowerCase()) ?? [1];
  return Math.round(digits * size);
}
