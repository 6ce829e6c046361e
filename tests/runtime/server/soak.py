"""Mixed load with version swaps, vanishing clients and a memory cap.

    soak.py [SECONDS]

Every request must get the right answer, or be refused for want of room. After each burst the server
must hold nothing, and its memory then must not grow between the second quarter and the last.
"""

import collections
import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tritonclient.grpc
import tritonclient.http
from replica import Replica, call, post_bytes, running_total, triton_inputs, wait_until
from tritonclient.utils import InferenceServerException

MB = 1 << 20
BURSTS = 12
NO_ROOM = ("429", "StatusCode.RESOURCE_EXHAUSTED")


def infer(client, api, model, x, **options):
    """None if there was no room."""
    try:
        return client.infer(model, triton_inputs(api, x=x), **options)
    except InferenceServerException as error:
        if error.status() not in NO_ROOM:
            raise
        return None


def version_of(result):
    response = result.get_response()
    return int(response["model_version"] if isinstance(response, dict) else response.model_version)


def plain(server, client, api, rng):
    x = np.full((1, rng.choice([1, 1000, 200_000, 4_000_000])), rng.random(), np.float32)
    if result := infer(client, api, "double", x):
        np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)
    return "answered" if result else "refused"


def stream(server, client, api, rng):
    """Some are left to expire. Version N multiplies by N."""
    name, total, version = rng.randrange(1, 1 << 60), 0, None
    for left in reversed(range(rng.randint(1, 20))):
        x = np.zeros(rng.choice([1, 20_000]), np.float32)
        x[0] = rng.randrange(10)
        places = {"sequence_start": not version, "sequence_end": not left and rng.random() < 0.8}
        if not (result := infer(client, api, "total", x, sequence_id=name, **places)):
            return "refused"
        total, version = total + x[0], version or version_of(result)
        assert (version_of(result), result.as_numpy("y")) == (version, total * version)
    return "answered"


def in_json(server, client, api, rng):
    row = [rng.randrange(100)] * rng.choice([1, 100_000])
    answer = call(server.port, "/v1/models/double:predict", {"instances": [row]})
    if answer[0] == 429:
        return "refused"
    assert answer == (200, {"predictions": [[2 * x for x in row]]})
    return "answered"


def vanish(server, client, api, rng):
    if api is tritonclient.grpc:
        inputs = triton_inputs(api, n=np.array([-1]))
        pending = client.async_infer("countdown", inputs, lambda result, error: None)
        time.sleep(rng.random() / 100)
        pending.cancel()
        return "left"
    request = post_bytes("/v1/models/countdown:predict", {"inputs": [-1], "pad": " " * 100_000})
    with server.connect() as connection:
        connection.sendall(request[: rng.choice([10, 50_000, None])])
        time.sleep(rng.random() / 100)
    return "left"


def load(server, seed, end):
    rng, counts = random.Random(seed), collections.Counter()
    api = (tritonclient.http, tritonclient.grpc)[seed % 2]
    with server.client(api) as client:
        while time.monotonic() < end:
            kind = rng.choice([plain, stream, in_json, vanish])
            counts[f"{kind.__name__} {kind(server, client, api, rng)}"] += 1
    return counts


def main(seconds):
    flags = ["--max-memory=64MB", "--stream-timeout-ms=10000", "--timeout-ms=600000"]
    with Replica(*flags) as server, ThreadPoolExecutor(8) as pool:
        sizes, version, counts = [], 1, collections.Counter()
        for burst in range(BURSTS):
            end = time.monotonic() + seconds / BURSTS
            clients = [pool.submit(load, server, 8 * burst + i, end) for i in range(8)]
            while time.monotonic() < end:
                version += 1
                server.put_onnx("total", version, running_total(version))
                server.await_version("total", version)
                shutil.rmtree(server.root / "total" / str(version - 1))
                time.sleep(1)
            counts += sum((client.result() for client in clients), collections.Counter())
            wait_until(lambda: server.metric("sluice_stream_memory_bytes") == 0)
            wait_until(lambda: server.metric("sluice_memory_used_bytes") < MB)
            sizes.append(round(server.status_bytes("RssAnon") / MB, 1))
        server.process.terminate()
        assert server.process.wait(25) == 0
    quarters = [max(part) for part in np.array_split(sizes, 4)]
    print(f"{version} versions; {dict(sorted(counts.items()))}")
    print(f"MB at rest: {sizes}")
    assert quarters[3] <= 1.1 * quarters[1], "memory grew"


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 600)
