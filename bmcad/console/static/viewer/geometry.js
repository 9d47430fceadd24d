// A place is [superior, posterior, left], in voxels. A slice is { axis, index }.

/** For the axis that a plane is normal to: the axes of its rows and columns, and the letters at its edges. */
export const PLANES = [
  { name: "Axial", down: 1, across: 2, flip: 1, letters: "ALPR" },
  { name: "Coronal", down: 0, across: 2, flip: -1, letters: "SLIR" },
  { name: "Sagittal", down: 0, across: 1, flip: -1, letters: "SPIA" },
];

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const apartMm = (one, other, spacing) => Math.hypot(...spacing.map((mm, axis) => mm * (one[axis] - other[axis])));

/** Within a plane, whatever the depth. */
export const apartInPlaneMm = (one, other, spacing, axis) => apartMm(one, other.with(axis, one[axis]), spacing);

export function fromLineMm(place, start, end, spacing) {
  const dot = (one, other) => spacing.reduce((sum, mm, axis) => sum + mm * mm * (one[axis] - start[axis]) * (other[axis] - start[axis]), 0);
  const share = clamp(dot(place, end) / (dot(end, end) || 1), 0, 1);
  return apartMm(place, start.map((value, axis) => value + share * (end[axis] - value)), spacing);
}

export function isEnclosed(place, corners, { down, across }) {
  let isInside = false;
  corners.forEach((end, at) => {
    const start = corners.at(at - 1);
    const share = (place[down] - start[down]) / (end[down] - start[down]);
    const straddles = start[down] > place[down] !== end[down] > place[down];
    if (straddles && place[across] < start[across] + share * (end[across] - start[across])) isInside = !isInside;
  });
  return isInside;
}
