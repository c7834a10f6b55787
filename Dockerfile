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
# Compile the kernels now, into the user's cache, so that no container has to.
RUN echo '{"text": "warm", "label": "ham"}' | streamnb run --db /tmp/warm.db - \
    && echo '{"text": "warm"}' | streamnb score --explain --db /tmp/warm.db - \
    && rm /tmp/warm.db*
VOLUME /data
ENTRYPOINT ["streamnb"]
CMD ["serve"]
