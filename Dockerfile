# Each target is a Beam SDK worker image, and also runs the command: see docs/containers.md.
# PYTHON_VERSION and BEAM_VERSION must be those of the environment that launches the job.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.79.0
ARG BEAM_IMAGE=docker.io/apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION}
ARG CPU_BASE=docker.io/library/python:${PYTHON_VERSION}-slim
ARG GPU_BASE=${CPU_BASE}

FROM ${BEAM_IMAGE} AS beam

FROM ${CPU_BASE} AS cpu
ARG PYTHON_VERSION
ARG BEAM_VERSION
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY . /opt/shardbeam
RUN sh /opt/shardbeam/docker/install.sh heic
ENV PATH=/opt/venv/bin:$PATH RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["sh", "/opt/shardbeam/docker/entrypoint.sh"]

# CUDA comes in PyTorch's wheels. The host mounts the driver.
FROM ${GPU_BASE} AS gpu
ARG PYTHON_VERSION
ARG BEAM_VERSION
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY . /opt/shardbeam
RUN sh /opt/shardbeam/docker/install.sh heic,gpu
ENV PATH=/opt/venv/bin:$PATH RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
ENTRYPOINT ["sh", "/opt/shardbeam/docker/entrypoint.sh"]
