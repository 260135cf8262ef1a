"""Giving a verdict on one trajectory or event, by the action that the Review page sends."""

import secrets

from trajad_core.workspace.verdicts import JudgedCase, ReviewActions


def give(workspace, subject, verdict, note="", given_on=""):
    case = JudgedCase([subject], None, "", seen_id=0)
    ReviewActions(workspace.database).judge(secrets.token_hex(8), [case], verdict, note, given_on)
