"""Keeping what steps have typed out of a page's picture."""

from contextlib import suppress
from pathlib import Path

from pilotfish.fetch.browser.devtools import CallRefused
from pilotfish.fetch.browser.frames import Frame, Frames
from pilotfish.fetch.steps import StepPlan

_SCRIPT = Path(__file__).with_name("concealing.js").read_text()


async def conceal(frames: Frames, plan: StepPlan) -> list[Frame]:
    """Puts dots in the fields that were filled, and `***` wherever the site repeats a secret.

    Returns the site's own frames, in which that holds from now on. Raises CallRefused if one is loading anew.
    """
    own = list(frames)
    for frame in own:
        await frame.load(_SCRIPT)
        await frame.run("conceal", plan.entered_values, plan.secret_pattern)
    for frame in frames.of_any_site():
        if frame not in own:
            # It is told no values: another site could test guesses by seeing which of them are hidden.
            with suppress(CallRefused):
                await frame.load(_SCRIPT)
                await frame.run("conceal", [], "")
    return own
