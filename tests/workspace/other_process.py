"""Another program at work in a workspace: python other_process.py judge|save"""

import sys
from itertools import count

from judging import give
from seas import lane_traffic

from trajad_core.ais.loading import load
from trajad_core.cases.review.verdicts import Subject
from trajad_core.workspace.store import Workspace


def subject(number):
    return Subject("trajectory", str(number), 0, 60, 30, 54.5, 19.0)


def judge(first):
    workspace = Workspace()
    for number in range(first, first + 15):
        give(workspace, subject(number), "unsure")


def save_until_killed():
    workspace, traffic = Workspace(), load(lane_traffic(20))
    for number in count():
        workspace.add_dataset(traffic, "data")
        give(workspace, subject(number), "normal")
        print("saved", flush=True)


if __name__ == "__main__":
    judge(0) if sys.argv[1] == "judge" else save_until_killed()
