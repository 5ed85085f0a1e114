# docker build -t runvitals .                         the daemon
# docker build -t runvitals-train --target train .    adds PyTorch, for `runvitals train`
#
# The base needs Python 3.11 or later as `python3`, with its venv module.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/runvitals
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY rules rules
COPY monitor monitor
COPY runvitals runvitals
RUN /opt/runvitals/bin/pip install .

FROM build AS build-train
# PyTorch's wheels carry the CUDA libraries, so the node only has to supply the driver.
RUN /opt/runvitals/bin/pip install --constraint constraints.txt ".[train]"

FROM ${BASE_IMAGE} AS runtime
RUN echo "runvitals:x:10001:10001::/var/lib/runvitals:/sbin/nologin" >> /etc/passwd \
    && echo "runvitals:x:10001:" >> /etc/group \
    && install -d -o 10001 -g 0 -m 0770 /var/lib/runvitals
ENV PATH=/opt/runvitals/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1 \
    PYTHONDONTWRITEBYTECODE=1
USER 10001:10001
ENTRYPOINT ["runvitals"]

FROM runtime AS train
COPY --from=build-train /opt/runvitals /opt/runvitals
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /var/lib/runvitals
CMD ["train", "--help"]

FROM runtime AS daemon
COPY --from=build /opt/runvitals /opt/runvitals
COPY deploy/healthcheck.py /opt/runvitals/healthcheck.py
ENV RUNVITALS_LISTEN=0.0.0.0:9779 \
    RUNVITALS_STATE_DIR=/var/lib/runvitals
VOLUME /var/lib/runvitals
EXPOSE 9779
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python3", "-I", "/opt/runvitals/healthcheck.py"]
CMD ["watch", "/logs"]
