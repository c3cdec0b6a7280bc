"""A gRPC server: `grpc_model.py ADDRESS [reflection] [tls]`. It prints its port."""

import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from grpc_reflection.v1alpha import reflection

sys.path.append(str(Path(__file__).parent / "protos"))
types, services = grpc.protos("clinic/types.proto"), grpc.services("clinic/model.proto")


class Model(services.ModelServicer):
    def Ask(self, question, context):
        if question.text in grpc.StatusCode.__members__:
            context.abort(grpc.StatusCode[question.text], "not now")
        if question.text == "hang":
            time.sleep(60)
        context.set_trailing_metadata([("peer", context.peer())])
        said = {"key": dict(context.invocation_metadata()).get("x-key", "")}.get(question.text, question.text)
        return types.Answer(text=said, raw=question.raw + b"".join(question.tensors.values()))

    def Chat(self, question, context):
        yield from (types.Answer(text=piece) for piece in ("Give", " 5", " ml"))
        self.Ask(question, context)

    def Join(self, questions, context):
        return types.Answer(text=" ".join(question.text for question in questions))

    def Listen(self, sounds, context):
        language, size = next(sounds).language, 0
        for sound in sounds:
            size += len(sound.audio_content)
            yield types.Result(transcript=str(size))
        yield types.Result(transcript=f"{size} bytes of {language}", is_final=True)

    def Infer(self, _, context):
        outputs = [{"name": "label", "datatype": "BYTES"}, {"name": "scores", "datatype": "FP32"}]
        return types.Inferred(
            outputs=outputs, raw_output_contents=[b"\3\0\0\0cat", struct.pack("<2f", 0.5, 2)]
        )


server = grpc.server(ThreadPoolExecutor(32))
services.add_ModelServicer_to_server(Model(), server)
if "reflection" in sys.argv:
    reflection.enable_server_reflection(["clinic.Model"], server)
if "tls" in sys.argv:
    pair = (Path("key").read_bytes(), Path("crt").read_bytes())
    port = server.add_secure_port(sys.argv[1], grpc.ssl_server_credentials([pair]))
else:
    port = server.add_insecure_port(sys.argv[1])
server.start()
print(port, flush=True)
server.wait_for_termination()
