"""Takes targets from a web form and e-mails their models, for CAMEO and CASP. It is a client of the orchestrator."""
