from echolift._core.stream import LiveWatch
from echolift._utils.typing import Array

SOURCE: str
STATE: int

def watch(model: Array, /) -> LiveWatch: ...
def score_recording(states: Array, scores: Array, /) -> None: ...
