"""Every detector by name. Free of heavy imports: a detector's module loads when it is built."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from trajad_core.detectors.contract import Detector


@dataclass(frozen=True)
class Listing:
    title: str
    help: str
    reads: Literal["trajectories", "points", "vectors"]  # the view of `Features` that it uses
    source: str  # module.Class under trajad_core.detectors


DETECTORS = {
    "habits": Listing(
        "Local habits",
        "Compares each minute with what other ships do at that place: lane, course, speed and turning.",
        "trajectories",
        "habits.Habits",
    ),
    "ae": Listing(
        "Auto-encoder",
        "A small network learns to rebuild the vectors; what it rebuilds badly is odd. The paper's best.",
        "vectors",
        "autoencoder.AutoEncoder",
    ),
    "dbscan": Listing(
        "DBSCAN", "The distance to the nearest densely packed trajectory.", "vectors", "clusters.Dbscan"
    ),
    "gmm": Listing(
        "GMM", "How unlikely a trajectory is under a mixture of Gaussians.", "vectors", "clusters.Gmm"
    ),
    "kmeans": Listing(
        "K-means", "The distance to the nearest well-filled cluster.", "vectors", "clusters.KMeans"
    ),
    "som": Listing(
        "SOM",
        "The distance to the nearest well-filled node of a self-organising map.",
        "vectors",
        "clusters.Som",
    ),
    "rnn": Listing(
        "RNN",
        "A classic recurrent network predicts each next point; its errors add up over a window.",
        "points",
        "recurrent.Rnn",
    ),
    "lstm": Listing(
        "LSTM", "Next-point prediction as with the RNN, by LSTM units.", "points", "recurrent.Lstm"
    ),
    "rnn-evolved": Listing(
        "RNN, evolved",
        "The RNN as the paper trains it: evolution picks the neurons and their connections.",
        "points",
        "evolved.EvolvedRnn",
    ),
    "lstm-evolved": Listing(
        "LSTM, evolved",
        "The same evolution, free to mix LSTM neurons with sigmoid and tanh ones.",
        "points",
        "evolved.EvolvedLstm",
    ),
}
ENSEMBLE = "ensemble"  # not a detector to build: the model's name for all of its detectors combined


def title(name: str) -> str:
    return "Ensemble" if name == ENSEMBLE else DETECTORS[name].title


def class_of(name: str) -> "type[Detector]":
    module, _, class_name = DETECTORS[name].source.rpartition(".")
    return getattr(import_module(f"trajad_core.detectors.{module}"), class_name)


def build(name: str, **settings: Any) -> "Detector":
    return class_of(name)(**settings)
