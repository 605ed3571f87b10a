"""Run candidates on Modal, E2B, Daytona, AWS and Azure."""
