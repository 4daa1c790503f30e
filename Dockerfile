# gpumod as a batch job on a GPU node. docs/jobs.md shows how to run it.
# The base may be any glibc image with Python 3.11 and its venv module.
ARG BASE=python:3.11.14-slim-bookworm
FROM ${BASE} AS base

FROM base AS build
# CuPy and the CUDA libraries come from wheels, so the host supplies only the driver.
COPY docker/requirements.txt /src/requirements.txt
RUN python3 -m venv /opt/gpumod \
    && /opt/gpumod/bin/pip install --no-cache-dir --no-deps --only-binary :all: -r /src/requirements.txt
COPY pyproject.toml README.md /src/
COPY kernels /src/kernels
COPY gpumod /src/gpumod
COPY _gpumod_networkx /src/_gpumod_networkx
RUN /opt/gpumod/bin/pip install --no-cache-dir --no-deps /src \
    && /opt/gpumod/bin/pip check

FROM base
COPY --from=build /opt/gpumod /opt/gpumod
# A job may run under any user id, so these two folders are open to all.
RUN useradd --uid 10001 --no-create-home gpumod \
    && install --directory --mode 0777 /cache /data

# With the device set to cuda, a job that was given no GPU fails at once. All scratch files go to
# /cache, which as a volume stays writable when the root is not. GKE mounts the driver under
# /usr/local/nvidia, and leaves it to the image to look there.
ENV PATH=/opt/gpumod/bin:$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    GPUMOD_DEVICE=cuda \
    CUPY_CACHE_DIR=/cache \
    NUMBA_CACHE_DIR=/cache/numba \
    MPLCONFIGDIR=/cache/matplotlib \
    TMPDIR=/cache \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
VOLUME /cache
WORKDIR /data
USER 10001
ENTRYPOINT ["gpumod"]
CMD ["--help"]
