"""The angles of `foldline.structure.backbone` for batches of tensors. A backbone is (..., L, 3, 3): N, CA and C."""

import torch
from torch import Tensor
from torch.nn import functional as F

from foldline.structure.backbone import CB_WEIGHTS


def _compute_norm(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1).sqrt()


def compute_pair_maps(backbone: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the (..., L, L) CB distance in Å, and omega, theta and phi in radians."""
    nitrogen, ca, carbon = backbone.unbind(-2)
    incoming, outgoing = ca - nitrogen, carbon - ca
    normal = torch.cross(incoming, outgoing, dim=-1)
    side_chain = CB_WEIGHTS[0] * normal + CB_WEIGHTS[1] * incoming + CB_WEIGHTS[2] * outgoing
    z = F.normalize(side_chain, dim=-1)
    y = F.normalize(torch.cross(incoming, z, dim=-1), dim=-1)
    cb, axes = ca + side_chain, [axis.unsqueeze(-2) for axis in (torch.cross(y, z, dim=-1), y, z)]
    displacement = cb.unsqueeze(-3) - cb.unsqueeze(-2)
    distance = _compute_norm(displacement).clamp(min=1e-3)
    dx, dy, dz = ((axis * displacement).sum(-1) for axis in axes)
    xz, yz, zz = ((axis * z.unsqueeze(-3)).sum(-1) for axis in axes)
    omega = torch.atan2((dy * xz - dx * yz) / distance, zz + dz * dz.mT / distance.square())
    return distance, omega, torch.atan2(dy, dx), torch.atan2((dx.square() + dy.square()).sqrt(), -dz)


def compute_torsion_angles(backbone: Tensor) -> tuple[Tensor, Tensor]:
    """Return (..., L, 3) phi, psi and the following omega in radians, and whether the peptide bond of each exists."""
    bonds = backbone.flatten(-3, -2).diff(dim=-2)
    first, axis, last = bonds[..., :-2, :], bonds[..., 1:-1, :], bonds[..., 2:, :]
    before, after = torch.cross(first, axis, dim=-1), torch.cross(axis, last, dim=-1)
    angles = torch.atan2(_compute_norm(axis) * (first * after).sum(-1), (before * after).sum(-1))
    is_bonded = F.pad(((_compute_norm(bonds[..., 2::3, :]) - 1.33).abs() < 0.4).float(), (1, 1))
    is_defined = torch.stack([is_bonded[..., :-1], is_bonded[..., 1:], is_bonded[..., 1:]], -1)
    return F.pad(angles, (1, 2)).unflatten(-1, (-1, 3)), is_defined
