"""What an annotator is told about the tool in hand and the open image."""

from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.gestures import Gestures
from sst_napari.workflow.references import Feedback
from sst_napari.workflow.tools import TOOLS


def tool_hint(editing: Gestures) -> str:
    """Say how the tool is used, or what the doubt or the previewed piece is."""
    tool = TOOLS[editing.tool]
    hint = f"{tool.title}: {tool.help} Hold Space to pan."
    if editing.doubt is not None:
        verdict = "should not be there" if editing.doubt.is_drawn else "is missing"
        hint = f"{editing.doubt.chance_wrong:.0%} likely that the marked border {verdict}."
    elif editing.proposal is not None and (count := len(editing.proposal.pieces)) > 1:
        hint = f"Piece {editing.choice + 1} of {count}; the wheel changes its size."
    elif tool.kind == "paint" and editing.chosen_label is not None:
        hint = f"{tool.title}: painting label {editing.chosen_label}, until you press Escape."
    return hint


def image_notes(annotator: Annotator, feedback: Feedback | None, save_error: str) -> str:
    """Say, a line each, what is special about the open image."""
    about, draft = annotator.about, annotator.draft
    if feedback is not None:
        return f"{feedback.summary()} The reference is shown."
    if draft is None:
        return "" if annotator.counts.pending else "Nothing is left for you."
    notes = {
        "Not saved: your latest edits are only in this window.": save_error,
        f"The lead sent this back: {about.returned}": about.returned is not None,
        "Practice: the reference is shown when you finish.": about.is_practice,
        f"This image came with no suggestion. {about.advice}": about.advice,
    }
    return "\n".join(note for note, applies in notes.items() if applies)
