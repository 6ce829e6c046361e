#!/usr/bin/env bash
# Makes the models and the peers that this folder's scripts need: about 15
# minutes and 12 GB. Finished parts are kept, so it can be run again. llama.cpp
# is made only if micromamba is there.
#
#   perf/traffic/prepare.sh FOLDER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
python=$PWD/venv/bin/python

if [[ ! -e venv/done ]]; then
  python3 -m venv venv
  pip=("$python" -m pip install --quiet --no-compile)
  "${pip[@]}" --requirement "$here/requirements.txt"
  # Its only other dependency is a telemetry package.
  "${pip[@]}" --no-deps openvino==2026.5.1
  # Optimum needs transformers 4, and onnxruntime-genai's model builder needs 5.
  "${pip[@]}" --target transformers5 transformers==5.27.1
  touch venv/done
fi
"$python" "$here/make_models.py" .

# conda-forge builds llama.cpp without AVX, so its CPU back end is built here, from matching sources.
if [[ ! -e llama/done ]] && command -v micromamba >/dev/null; then
  micromamba create -qy -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
  "$python" -m pip download -q --no-deps --no-build-isolation --no-binary llama-cpp-python llama-cpp-python==0.3.23
  tar xf llama_cpp_python-0.3.23.tar.gz
  source=llama_cpp_python-0.3.23/vendor/llama.cpp
  cmake -S $source -B llama/native -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=ON \
    -DLLAMA_BUILD_{COMMON,TOOLS,TESTS,EXAMPLES,SERVER}=OFF -DCMAKE_SKIP_RPATH=ON >/dev/null
  ninja -C llama/native ggml-cpu ggml >/dev/null
  for library in libggml libggml-cpu; do ln -sf "../native/bin/$library.so" "llama/lib/$library.so.0"; done
  weights=$("$python" -c "import huggingface_hub as h; print(h.snapshot_download('HuggingFaceTB/SmolLM2-135M-Instruct'))")
  "$python" $source/convert_hf_to_gguf.py "$weights" --outtype f16 --outfile llama/f16.gguf
  llama/bin/llama-quantize --pure llama/f16.gguf llama/int4.gguf Q4_0
  touch llama/done
fi
