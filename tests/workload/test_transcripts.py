"""Made-up results in the formats of well-known speech servers, and the clips that are sent to them."""

import io
import json

import numpy as np
import pytest
import soundfile

from testbed.spec.requests import Audio
from testbed.spec.streams import StreamKeys
from testbed.workload.failures import Failure
from testbed.workload.speech.clips import encoded
from testbed.workload.speech.transcript import Transcript
from testbed.workload.streams.stream import Reading

# Two utterances. The first is misheard at first, and the second begins as the first does.
RESULTS = [(0, "gift", False), (0, "give five", False), (0, "give five ml", True)]
RESULTS += [(1, "give five", False), (1, "give five more", True)]
SAID = "give five ml give five more"


def whisper_live(number, text, final):
    earlier = [{"start": "0.000", "text": " give five ml", "completed": True}] * number
    return {"uid": "a", "segments": [*earlier, {"start": f"{number}.000", "text": text, "completed": final}]}


def whisper_live_kit(number, text, final):
    lines = [{"speaker": 1, "text": line} for line in ["give five ml"] * number + [text] * final]
    return {"status": "active_transcription", "lines": lines, "buffer_transcription": "" if final else text}


FORMATS = {
    "vosk": lambda _, text, final: {"result": [{"word": "x"}], "text": text} if final else {"partial": text},
    "sherpa-onnx": lambda number, text, _: {"text": text, "segment": number},
    "deepgram": lambda _, text, final: {
        "type": "Results",
        "is_final": final,
        "channel": {"alternatives": [{"transcript": text}, {"transcript": "a worse guess"}]},
    },
    "google": lambda _, text, final: {
        "results": [{"alternatives": [{"transcript": text}], "is_final": final}]
    },
    "assemblyai": lambda n, text, final: {"turn_order": n, "transcript": text, "end_of_turn": final},
    "typed": lambda _, text, final: {"type": "final" if final else "partial", "text": text},
    "only finals marked": lambda _, text, final: {"text": text} | ({"final": True} if final else {}),
    "whisper-live": whisper_live,
    "whisperlivekit": whisper_live_kit,
}


def heard(messages, is_spoken=False, **keys):
    transcript = Transcript(Reading(keys=StreamKeys(**keys)), 100)
    transcript.is_spoken = is_spoken
    for at, message in enumerate(messages, start=101):
        transcript.add(message if isinstance(message, str) else json.dumps(message), at)
    return transcript


@pytest.mark.parametrize("server", FORMATS)
def test_partials_are_replaced_and_finals_add_up(server):
    say = FORMATS[server]
    transcript = heard([{"message": "SERVER_READY"}, say(0, "", False), *(say(*r) for r in RESULTS)])
    assert (transcript.close(), transcript.pace().first, transcript.pace().tokens) == (SAID, 103, 6)
    assert transcript.record()["transcripts"][0] == {"after": 3, "text": "gift", "final": False}
    assert transcript.record()["finish"] == "stop"


@pytest.mark.parametrize(
    ("messages", "keys", "text"),
    [
        ([{"text": "give"}, {"text": "give five"}, {"text": "twice a day"}], {}, "give five twice a day"),
        (["stop", "done"], {}, "stop done"),
        ([{"text": "gift"}, {"text": "a gift"}], {"cumulative": True}, "a gift"),
        ([{"text": "no"}, {"text": "no"}], {"cumulative": False}, "no no"),
        ([{"partial": "no"}, {"text": "no"}, {"text": "no"}, {"partial": "more"}], {}, "no no more"),
        ([{"partial": "uh"}, {"text": ""}], {}, ""),
        ([{"words": "gi", "final": False}, {"words": "give", "final": True}], {"text": "$.words"}, "give"),
    ],
)
def test_what_is_seen_at_the_end(messages, keys, text):
    assert heard(messages, **keys).close() == text


@pytest.mark.parametrize("end", ["Done!", {"type": "ready_to_stop"}, {"type": "done"}, {"finished": True}])
def test_an_ending_counts_only_once_the_clip_is_sent(end):
    assert [heard([{"text": "hi"}, end], spoken).ended for spoken in (False, True)] == [False, True]
    assert heard([{"text": "hi"}, end], True).close() == "hi"


def test_results_that_are_not_understood_and_errors_say_so():
    unknown = heard([{"words": "give"}])
    assert "give" in unknown.close() and unknown.record()["finish"] == "unread"
    with pytest.raises(Failure, match="reported an error: no model"):
        heard([{"type": "Error", "message": "no model"}])


@pytest.mark.parametrize(
    ("encoding", "subtype"), [("pcm16", "PCM_16"), ("float32", "FLOAT"), ("mulaw", "ULAW")]
)
def test_a_clip_is_resampled_to_mono_and_cut_as_it_is_spoken(encoding, subtype):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 4) / rate)

    soundfile.write(file := io.BytesIO(), np.c_[tone(44100), tone(44100)], 44100, format="FLAC")
    times, chunks = zip(*encoded(file.getvalue(), Audio(encoding=encoding)).chunks(), strict=True)
    raw = {"format": "RAW", "subtype": subtype, "samplerate": 16000, "channels": 1}
    assert soundfile.read(io.BytesIO(b"".join(chunks)), **raw)[0] == pytest.approx(tone(16000), abs=0.02)
    assert times == pytest.approx((0.1, 0.2, 0.25))
    as_it_is = list(encoded(file.getvalue(), Audio(encoding="file")).chunks())
    assert (b"".join(chunk for _, chunk in as_it_is), as_it_is[-1][0]) == (file.getvalue(), 0.25)
