"""Cartesian minimisation preconditioned by the bonded terms (Mones et al., Sci. Rep. 8:13991, 2018).

Bonds are about 100 times stiffer than torsions, which limits an unpreconditioned minimiser to very small steps. Here
step length is measured by the Hessian of a spring network, so side chains and loops rotate as in torsion space.
"""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import minimize as scipy_minimize
from scipy.sparse import coo_array, csr_array, tril
from torch import Tensor
from torch.linalg import cross, vecdot

# Second derivatives, in kcal/mol per Å² or per square radian. The last approximates all non-bonded terms.
_BOND_STIFFNESS, _ANGLE_STIFFNESS, _PLANAR_STIFFNESS, _TORSION_STIFFNESS, _NONBONDED_STIFFNESS = (
    400.0,
    70.0,
    6.0,
    0.5,
    2.0,
)
type AtomPaths = NDArray[np.int64]


def _extend_paths(paths: AtomPaths, graph: csr_array) -> AtomPaths:
    """Return each of `paths` extended by every bond that does not lead back to the previous atom."""
    rows, atoms = graph[paths[:, -1]].nonzero()
    return np.column_stack([paths[rows], atoms])[atoms != paths[rows, -2]]


def _measure_internal_coordinates(points: Tensor) -> Tensor:
    """Return the lengths, angles or dihedrals of (paths, 2 to 4, 3) `points`."""
    match points.diff(dim=1).unbind(1):
        case (a,):
            return a.norm(dim=1)
        case (a, b):
            return cross(a, b).norm(dim=1).atan2(vecdot(a, b))
        case steps:
            a, b, c = steps
            return (b.norm(dim=1) * vecdot(a, cross(b, c))).atan2(vecdot(cross(a, b), cross(b, c)))


def _list_springs(bonds: AtomPaths, atom_count: int) -> list[tuple[AtomPaths, float]]:
    bonds = np.unique(np.concatenate([bonds, bonds[:, ::-1]]), axis=0)
    graph = csr_array((np.ones(len(bonds)), bonds.T), (atom_count, atom_count))
    angles = _extend_paths(bonds, graph)
    bonds, angles, torsions = (
        paths[paths[:, 0] < paths[:, -1]] for paths in (bonds, angles, _extend_paths(angles, graph))
    )
    is_planar = (graph.sum(1) == 3)[torsions[:, 1:3]].all(1)
    return [
        (bonds, _BOND_STIFFNESS),
        (angles, _ANGLE_STIFFNESS),
        (torsions[is_planar], _PLANAR_STIFFNESS),
        (torsions[~is_planar], _TORSION_STIFFNESS),
    ]


def compute_preconditioner(
    coordinates: Tensor, bonds: AtomPaths, extra_stiffness: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the banded Cholesky factor of the spring network's Hessian at (atoms, 3) `coordinates`, in Å.

    The matrix is banded because atoms are in chain order. `bonds` is (n, 2) atom indices, and `extra_stiffness` is
    (atoms,) in kcal/mol/Å².
    """
    coordinate_count, hessians = coordinates.numel(), []
    for paths, stiffness in _list_springs(bonds, len(coordinates)):
        points = coordinates.double()[paths].requires_grad_()
        derivatives = (
            torch.autograd.grad(_measure_internal_coordinates(points).sum(), points)[0]
            .nan_to_num()
            .clamp(-3, 3)
            .numpy()
        )
        indices = np.broadcast_arrays(np.arange(len(paths))[:, None, None], 3 * paths[..., None] + np.arange(3))
        jacobian = coo_array(
            (derivatives.ravel(), [axis_indices.ravel() for axis_indices in indices]), (len(paths), coordinate_count)
        ).tocsr()
        hessians.append(stiffness * (jacobian.T @ jacobian))
    lower = tril(sum(hessians[1:], hessians[0]), format="coo")
    bands = np.zeros(((lower.row - lower.col).max() + 1, coordinate_count), order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    bands[0] += np.repeat(extra_stiffness + _NONBONDED_STIFFNESS, 3)
    return cholesky_banded(bands, overwrite_ab=True, lower=True)


def minimize_coordinates(
    energy_function: Callable[[Tensor], Tensor], start: Tensor, factor: NDArray[np.float64], max_steps: int
) -> Tensor:
    """Return (atoms, 3) coordinates, in Å, after L-BFGS from `start` with the preconditioner `factor`."""

    def compute_coordinates(point: NDArray[np.float64]) -> Tensor:
        return start + torch.from_numpy(dtbtrs(factor, point, "L", "T")[0]).to(start).view_as(start)

    def compute_energy_and_gradient(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value = energy_function(coordinates := compute_coordinates(point).requires_grad_())
        gradient = torch.autograd.grad(value, coordinates)[0].flatten().double().numpy()
        return value.item(), dtbtrs(factor, gradient, "L")[0]

    options = {"maxiter": max_steps, "maxfun": max_steps, "maxcor": 20}
    return compute_coordinates(
        scipy_minimize(
            compute_energy_and_gradient, np.zeros(start.numel()), method="L-BFGS-B", jac=True, options=options
        ).x
    )
