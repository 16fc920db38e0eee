# The image in which `redan audit` runs the tests of the code that it audits:
#   docker build -t redan-audit -f docker/audit.Dockerfile PROJECT
# PROJECT is a folder with a requirements.txt. The code itself is copied in for each run.
FROM python:3.13-slim
COPY requirements.txt /tmp/
RUN pip install --no-cache-dir ruff bandit pytest -r /tmp/requirements.txt
