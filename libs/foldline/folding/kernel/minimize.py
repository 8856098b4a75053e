"""L-BFGS with a backtracking line search, compiled together with the energy so that no step returns to Python."""

import numpy as np

from foldline.folding.kernel.chain import allocate_coordinates
from foldline.folding.kernel.energy import EnergyTerms, evaluate_energy
from foldline.folding.kernel.lanes import compile_cached
from foldline.structure.backbone import Floats

_HISTORY_SIZE = 24
_MAX_STEP = 0.5  # radians per torsion; less than the distance from trans to the cis barrier
_CONVERGENCE_WINDOW = 10  # iterations over which the energy decrease is measured


@compile_cached
def _compute_dot_product(a: Floats, b: Floats) -> np.float32:
    result = np.float32(0)
    for k in range(len(a)):
        result += a[k] * b[k]
    return result


@compile_cached
def _add_scaled_array(target: Floats, factor: float, source: Floats) -> None:
    factor_float32 = np.float32(factor)
    for k in range(len(target)):
        target[k] += factor_float32 * source[k]


@compile_cached
def _compute_descent_direction(
    gradient: Floats, steps: Floats, gradient_changes: Floats, curvatures: Floats, update_count: int, direction: Floats
) -> None:
    """Write the L-BFGS two-loop recursion's result to `direction`, from ring buffers of the last updates."""
    direction[:] = 0
    _add_scaled_array(direction, -1.0, gradient)
    oldest = max(update_count - _HISTORY_SIZE, 0)
    alphas = np.empty(_HISTORY_SIZE, np.float32)
    for update_index in range(update_count - 1, oldest - 1, -1):
        k = update_index % _HISTORY_SIZE
        alphas[k] = _compute_dot_product(steps[k], direction) / curvatures[k]
        _add_scaled_array(direction, -alphas[k], gradient_changes[k])
    if update_count:
        k = (update_count - 1) % _HISTORY_SIZE
        direction *= curvatures[k] / _compute_dot_product(gradient_changes[k], gradient_changes[k])
    for update_index in range(oldest, update_count):
        k = update_index % _HISTORY_SIZE
        _add_scaled_array(
            direction, alphas[k] - _compute_dot_product(gradient_changes[k], direction) / curvatures[k], steps[k]
        )


@compile_cached
def minimize_energy(terms: EnergyTerms, torsions: Floats, max_iterations: int, tolerance: float) -> float:
    """Minimise (L, 3) float32 `torsions`, in radians, in place, and return the final energy.

    The loop ends early when ten iterations lower the energy by less than `tolerance`.
    """
    length, size = len(torsions), torsions.size
    xyz, atom_gradient = allocate_coordinates(length), allocate_coordinates(length)
    steps, gradient_changes = np.empty((_HISTORY_SIZE, size), np.float32), np.empty((_HISTORY_SIZE, size), np.float32)
    curvatures, recent_energies = np.empty(_HISTORY_SIZE, np.float32), np.full(_CONVERGENCE_WINDOW, np.inf)
    x, trial, direction = torsions.reshape(size), np.empty(size, np.float32), np.empty(size, np.float32)
    gradient, new_gradient = np.empty(size, np.float32), np.empty(size, np.float32)

    energy = evaluate_energy(terms, torsions, xyz, atom_gradient, gradient.reshape(length, 3))
    update_count = 0
    for iteration in range(max_iterations):
        if recent_energies[iteration % _CONVERGENCE_WINDOW] - energy < tolerance:
            break
        recent_energies[iteration % _CONVERGENCE_WINDOW] = energy
        _compute_descent_direction(gradient, steps, gradient_changes, curvatures, update_count, direction)
        slope, max_component = float(_compute_dot_product(gradient, direction)), 1e-12
        for k in range(size):
            max_component = max(max_component, abs(direction[k]))
        step = min(1.0, (_MAX_STEP if update_count else 0.02) / max_component)

        for _ in range(8):
            for k in range(size):
                trial[k] = x[k] + np.float32(step) * direction[k]
            new_energy = evaluate_energy(
                terms, trial.reshape(length, 3), xyz, atom_gradient, new_gradient.reshape(length, 3)
            )
            if new_energy <= energy + 1e-4 * step * slope:
                break
            step *= min(max(0.5 * slope * step / (slope * step + energy - new_energy), 0.1), 0.5)
        else:
            if update_count == 0:
                break
            update_count = 0  # discard the history and restart with steepest descent
            continue

        curvature = step * (_compute_dot_product(new_gradient, direction) - slope)
        if curvature > -1e-4 * step * slope:
            slot = update_count % _HISTORY_SIZE
            for k in range(size):
                steps[slot, k], gradient_changes[slot, k] = trial[k] - x[k], new_gradient[k] - gradient[k]
            curvatures[slot] = curvature
            update_count += 1
        for k in range(size):
            x[k], gradient[k] = trial[k], new_gradient[k]
        energy = new_energy
    return energy
