"""Recurrent networks found by evolution, after the outline of AEEO. docs/methods.md says how ours differ."""

from trajad_core.detectors.evolved.detector import EvolvedLstm, EvolvedRnn

__all__ = ["EvolvedLstm", "EvolvedRnn"]
