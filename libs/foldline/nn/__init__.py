"""What the networks share: layers, devices, weight files and ESM-2."""
