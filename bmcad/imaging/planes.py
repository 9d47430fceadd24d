"""Single planes of a volume, quickly enough to scroll through."""

from scipy import ndimage

from bmcad.imaging.volume import Array, Grid, Volume

SAME_MM = 1e-3


def plane_of(volume: Volume, grid: Grid, axis: int, index: int) -> Array:
    """One plane of a grid, sampled linearly and in the volume's type. Unlike `resample`, it copies no voxels."""
    if grid.matches(volume.grid, SAME_MM):
        return volume.voxels.take(index, axis)
    view = grid.crop(tuple(slice(index, index + 1) if one == axis else slice(None) for one in range(3)))
    to_index = volume.grid.inverse @ view.affine
    return ndimage.affine_transform(volume.voxels, to_index, output_shape=view.shape, order=1).squeeze(axis)
