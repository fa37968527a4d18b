// Figures over time. They are sampled by the open page and kept only in it.

export const WINDOW_MS = 5 * 60_000;
const MAX_SERIES = 500;
/** A rate spans at least this, since one over a few milliseconds means nothing. */
const MIN_STEP_MS = 900;
/** A rate is not worked out across a longer absence. */
export const MAX_STEP_MS = 30_000;

/** @type {Map<string, {points: Point[], last?: {time: number, total: bigint}}>} */
const all = new Map();

/** @param {string} key */
function series(key) {
  const found = all.get(key) ?? { points: [] };
  // A map keeps its order, so the first is the stalest.
  all.delete(key);
  all.set(key, found);
  if (all.size > MAX_SERIES) all.delete([...all.keys()][0]);
  found.points = found.points.filter((point) => point.time > Date.now() - WINDOW_MS);
  return found;
}

/** Notes a value, and gives those so far. @param {string} key @param {Big | number | null} value */
export function level(key, value) {
  const { points } = series(key);
  const isDue = Date.now() - (points.at(-1)?.time ?? 0) >= MIN_STEP_MS;
  if (value != null && isDue) points.push({ time: Date.now(), value: Number(value) });
  return points;
}

/**
 * Notes a total, and gives its growth per second so far.
 * @param {string} key @param {Big | null} total
 */
export function rate(key, total) {
  const found = series(key);
  const time = Date.now();
  const step = time - (found.last?.time ?? 0);
  if (total == null || step < MIN_STEP_MS) return found.points;
  const growth = BigInt(total) - (found.last?.total ?? 0n);
  if (step <= MAX_STEP_MS && growth >= 0n) {
    found.points.push({ time, value: (Number(growth) * 1000) / step });
  }
  found.last = { time, total: BigInt(total) };
  return found.points;
}

/** The newest value, unless it is stale. @param {Point[]} points */
export function latest(points) {
  const last = points.at(-1);
  return last && Date.now() - last.time < MAX_STEP_MS ? last.value : null;
}

/** For the next user of this browser. */
export function forget() {
  all.clear();
}
