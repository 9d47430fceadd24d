"""Ways to image the same head again: mildly changed, or spoiled. Each takes a strength from 0 to 1."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Volume
from bmcad.simulation.head import motion as rigid_motion


@dataclass(frozen=True)
class Repeat:
    image: Volume
    median: float
    """Of the brain."""
    site_lps_mm: tuple
    """Of the largest lesion."""
    rng: np.random.Generator

    @property
    def voxels(self):
        return self.image.voxels.astype(np.float32)

    def showing(self, voxels):
        """A skull-stripped image stays stripped."""
        return self.image.with_voxels(np.maximum(voxels, 1) * (self.image.voxels > 0))

    def places_mm(self):
        return self.image.grid.to_lps(np.moveaxis(np.indices(self.image.grid.shape, np.float32), 0, -1))

    def smoothed(self, voxels, sigma_mm):
        inside, sigma = (self.image.voxels > 0).astype(np.float32), sigma_mm / self.image.grid.spacing_mm
        return ndimage.gaussian_filter(voxels, sigma) / (ndimage.gaussian_filter(inside, sigma) + 1e-6)

    def with_noise(self, share, grain_mm=0.0):
        def channel():
            white = self.rng.standard_normal(self.image.grid.shape, np.float32)
            noise = ndimage.gaussian_filter(white, np.array([0, grain_mm, grain_mm]) / self.image.grid.spacing_mm)
            return noise / noise.std() * share * self.median

        return self.showing(np.hypot(self.voxels + channel(), channel()))

    def with_shading(self, share_per_dm):
        direction = self.rng.normal(size=3)
        along_mm = self.places_mm() @ (direction / np.linalg.norm(direction))
        return self.showing(self.voxels * np.exp(share_per_dm * (along_mm - along_mm.mean()) / 100))

    def with_contrast(self, tissue, enhancement):
        knee = 1.15 * self.median
        below, above = np.minimum(self.voxels, knee) - self.median, np.maximum(self.voxels - knee, 0)
        return self.showing(self.median + tissue * below + enhancement * above)


def between(low, high, strength):
    return low + (high - low) * strength


def moved_head(repeat, strength):
    """The same voxels in other coordinates would be too easy, so the head is sampled afresh."""
    image, move = repeat.image, rigid_motion(repeat.rng, between(2, 10, strength), 3)
    grid = image.grid.padded(6)
    about = np.eye(4)
    about[:3, 3] = grid.corners_lps_mm.mean(0)
    places = grid.moved(about @ move @ np.linalg.inv(about)).to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    indices = np.moveaxis(image.grid.to_index(places), -1, 0)
    inside = image.voxels > 0
    filled = repeat.voxels[tuple(ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True))]
    voxels = np.maximum(ndimage.map_coordinates(filled, indices, order=3, mode="nearest"), 1)
    return Volume(voxels * (ndimage.map_coordinates(inside.astype(np.float32), indices, order=1) > 0.5), grid)


def shading(repeat, strength):
    return repeat.with_shading(between(0.05, 0.2, strength))


def ordinary_noise(repeat, strength):
    return repeat.with_noise(between(0.02, 0.06, strength))


def another_scanner(repeat, strength):
    tissue, enhancement = np.exp(between(0.1, 0.3, strength) * repeat.rng.choice([-1, 1], 2))
    return repeat.with_contrast(tissue, enhancement)


def noise(repeat, strength):
    return repeat.with_noise(between(0.1, 0.3, strength), grain_mm=repeat.rng.choice([0, 0.6, 1.2]))


def motion(repeat, strength):
    """The head lies elsewhere for some of each slice's lines of k-space."""
    slices, rows, columns = repeat.image.grid.shape
    moved = repeat.rng.random((slices, 1, columns)) < between(0.3, 0.7, strength)
    moved[..., :3] = moved[..., -3:] = False
    down, across = (
        repeat.rng.normal(0, between(1.5, 4, strength) / step_mm, moved.shape) * moved
        for step_mm in repeat.image.grid.spacing_mm[1:]
    )
    phase = np.fft.fftfreq(rows)[:, None] * down + np.fft.fftfreq(columns) * across
    return repeat.showing(np.abs(np.fft.ifft2(np.fft.fft2(repeat.voxels) * np.exp(2j * np.pi * phase))))


def ghosts(repeat, strength):
    shift, share = round(repeat.image.grid.shape[1] * repeat.rng.uniform(0.1, 0.5)), between(0.15, 0.4, strength)
    return repeat.showing((1 - share) * repeat.voxels + share * np.roll(repeat.voxels, shift, 1))


def blur(repeat, strength):
    return repeat.showing(repeat.smoothed(repeat.voxels, between(1.2, 3, strength)))


def thick_slices(repeat, strength):
    grid, step_mm = repeat.image.grid, repeat.image.grid.spacing_mm[0]
    count = max(round(between(4.5, 7.5, strength) / step_mm), 2)
    return averaged(
        repeat.image, min(count, int(8 / step_mm)), first=int(repeat.rng.integers(min(count, grid.shape[0])))
    )


def averaged(image, count, first=0):
    """Each `count` slices as one."""
    part = image.crop((slice(first, None), slice(None), slice(None)))
    slabs = part.voxels[: len(part.voxels) // count * count].reshape(-1, count, *part.grid.shape[1:])
    filled = (slabs > 0).sum(1)
    voxels = slabs.sum(1, dtype=np.float32) / np.maximum(filled, 1) * (filled >= count / 2)
    steps = part.grid.affine[:3, :3] * [count, 1, 1]
    return Volume(voxels, part.grid.build(voxels.shape, steps, part.grid.to_lps([(count - 1) / 2, 0, 0])))


def weak_dose(repeat, strength):
    return repeat.with_contrast(1, between(0.5, 0.1, strength))


def signal_void(repeat, strength):
    apart_mm = np.linalg.norm(repeat.places_mm() - repeat.site_lps_mm - repeat.rng.uniform(-4, 4, 3), axis=-1)
    return repeat.showing(repeat.voxels * np.clip((apart_mm - between(2, 14, strength)) / 8, 0.03, 1))


def dark_slices(repeat, strength):
    """As when the head moves between the passes of an interleaved scan."""
    gains = np.where(repeat.rng.random(repeat.image.grid.shape[0]) < 0.35, between(0.75, 0.4, strength), 1)
    return repeat.showing(repeat.voxels * gains[:, None, None])


def strong_shading(repeat, strength):
    return repeat.with_shading(between(0.5, 1.1, strength))


MILD = (moved_head, shading, ordinary_noise, another_scanner)
SPOILED = (noise, motion, ghosts, blur, thick_slices, weak_dose, signal_void, dark_slices, strong_shading)


def with_mass(image, centre_lps_mm, diameter_mm):
    """A simulated ring-enhancing mass in a skull-stripped head, with oedema. It pushes the brain aside."""
    inside, grid, radius_mm = image.voxels > 0, image.grid, diameter_mm / 2
    places = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    offsets = places - centre_lps_mm
    apart_mm = np.linalg.norm(offsets, axis=-1) + 1e-3
    freedom = np.clip(ndimage.distance_transform_edt(inside, grid.spacing_mm) / 15, 0, 1)
    pushed_mm = freedom * 0.6 * radius_mm * np.minimum(radius_mm / apart_mm, 1) ** 1.3
    origins = grid.to_index(places - offsets * (pushed_mm / apart_mm)[..., None])
    voxels = ndimage.map_coordinates(image.voxels.astype(np.float32), np.moveaxis(origins, -1, 0), order=1)
    median = np.median(image.voxels[inside])
    oedema = np.clip((radius_mm + 22 - apart_mm) / 8, 0, 0.8)
    voxels += oedema * (0.75 * median - voxels)
    voxels = np.where(apart_mm < radius_mm, np.where(apart_mm < radius_mm - 5, 0.6, 2) * median, voxels)
    return image.with_voxels(np.maximum(voxels, 1) * inside)
