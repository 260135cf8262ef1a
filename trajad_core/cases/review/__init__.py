"""Cases with their verdicts, evidence and exports."""
