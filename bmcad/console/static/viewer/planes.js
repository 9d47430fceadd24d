// The pixels of one plane, in multiples of the brain's median.
import { request } from "../requests.js";

const PIXELS_KEPT = 40e6;

const cache = new Map();
let pixelsKept = 0;

async function fetched(address) {
  const response = await request(address);
  const scale = 1 / Number(response.headers.get("X-Median"));
  const plane = new Float32Array(new Uint16Array(await response.arrayBuffer()));
  for (let at = 0; at < plane.length; at++) plane[at] *= scale;
  pixelsKept += plane.length;
  if (pixelsKept > PIXELS_KEPT) {
    cache.clear();
    pixelsKept = 0;
  }
  return plane;
}

export function plane(layer, axis, index) {
  const address = `${layer.url}&axis=${axis}&index=${index}`;
  if (!cache.has(address)) {
    const coming = fetched(address);
    coming.catch(() => cache.delete(address));
    cache.set(address, coming);
  }
  return cache.get(address);
}

function around(index, reach, count) {
  const indices = Array.from({ length: 2 * reach + 1 }, (_, step) => index - reach + step);
  return indices.filter((one) => one >= 0 && one < count);
}

/** The brightest of the planes up to `reach` from `index`, of the `count` that there are. */
export async function slab(layer, axis, index, reach, count) {
  const [first, ...others] = await Promise.all(around(index, reach, count).map((one) => plane(layer, axis, one)));
  const brightest = others.length ? first.slice() : first;
  for (const other of others) {
    for (let at = 0; at < other.length; at++) if (other[at] > brightest[at]) brightest[at] = other[at];
  }
  return brightest;
}

/** Zero where either has no pixels. */
export const difference = (one, other) => one.map((value, at) => (value && other[at] ? value - other[at] : 0));
