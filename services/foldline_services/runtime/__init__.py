"""What every server shares: settings, health, reflection, metrics, errors and draining."""
