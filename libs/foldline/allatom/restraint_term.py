"""The folding kernel's restraints as a differentiable PyTorch term, about 100 times faster than PyTorch splines."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from foldline.folding.kernel.chain import CB, FRAME_X, FRAME_Z, TORQUE, allocate_coordinates
from foldline.folding.kernel.pair_terms import RestraintTiles, compute_distance_energy, compute_orientation_energy


class RestraintTerm:
    """The kernel's distance and orientation restraints, as a callable with gradients."""

    def __init__(self, distances: RestraintTiles, orientations: RestraintTiles) -> None:
        self._distances, self._orientations = distances, orientations
        self._first_energy: float | None = None

    def __call__(self, n: Tensor, ca: Tensor, cb: Tensor) -> Tensor:
        """Return the energy of (L, 3) atoms in Å, relative to the first call so that float32 resolves its changes."""
        length = len(ca)
        z = normalize(cb - ca, dim=-1)
        x = normalize(torch.linalg.cross(torch.linalg.cross(z, n - ca), z), dim=-1)
        frames = torch.stack([cb, x, z])
        xyz, gradient = allocate_coordinates(length), allocate_coordinates(length)
        xyz[[CB, FRAME_X, FRAME_Z], :, :length] = frames.detach().mT.numpy()
        energy = compute_distance_energy(self._distances, xyz, gradient) + compute_orientation_energy(
            self._orientations, xyz, gradient
        )
        if self._first_energy is None:
            self._first_energy = energy

        # Express the torque as a gradient on z, plus a gradient on x for its component about z.
        torque, x_array, z_array = gradient[TORQUE, :, :length].T, x.detach().numpy(), z.detach().numpy()
        x_gradient = np.sum(torque * z_array, -1, keepdims=True) * np.cross(z_array, x_array)
        frame_gradient = torch.from_numpy(np.stack([gradient[CB, :, :length].T, x_gradient, np.cross(torque, z_array)]))
        return (frame_gradient * (frames - frames.detach())).sum() + (energy - self._first_energy)
