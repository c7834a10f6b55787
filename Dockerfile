FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/streamnb \
    && /opt/streamnb/bin/pip install --no-cache-dir --constraint /source/.ci/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/streamnb /opt/streamnb
RUN useradd --uid 10001 --create-home streamnb && install -d -o streamnb -m 700 /data
USER streamnb
WORKDIR /data
ENV PATH=/opt/streamnb/bin:$PATH STREAMNB_DB=/data/streamnb.db
# numba keys compiled code on the CPU. This name fits any x86-64 or arm64, wherever the image was built.
ENV NUMBA_CPU_NAME=generic
# Compile the kernels now, into the user's cache, so that no container has to.
RUN streamnb compile
VOLUME /data
ENTRYPOINT ["streamnb"]
EXPOSE 8700
# A published port does not reach a container's loopback, and any other address needs a token.
CMD ["serve", "--http", "0.0.0.0:8700", "--token-file", "/data/token"]
