"""`make image`, with builders that only say what they were asked."""

import os
import shutil
import subprocess

import pytest

from manifests.render import FOLDER


def make_image(tmp_path, working, *variables):
    for name in ("docker", "podman", "buildah"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@"; exit {int(name not in working)}\n')
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}"}
    command = [shutil.which("make"), "-s", "image", *variables]
    return subprocess.run(command, cwd=FOLDER.parent, env=env, capture_output=True, text=True)


def test_the_first_builder_that_works_builds_and_the_install_command_names_the_image(tmp_path):
    printed = make_image(tmp_path, ["podman", "buildah"], "REGISTRY=registry.example/team/", "TAG=7").stdout
    assert printed.startswith("podman build --tag registry.example/team/waterline:7 .")
    assert "--set image.registry=registry.example/team --set-string image.tag=7" in printed
    # `helm upgrade --install` would reset the values of an existing install, such as dryRun.
    assert "helm install waterline " in printed


def test_with_no_builder_it_says_what_to_install(tmp_path):
    done = make_image(tmp_path, [])
    assert (done.returncode != 0, "needs Docker, Podman or Buildah" in done.stderr) == (True, True)


@pytest.mark.parametrize("variable", ["REGISTRY=https://registry.example", "TAG=a b", "BUILDER=nope"])
def test_a_wrong_variable_is_named_before_anything_is_built(tmp_path, variable):
    done = make_image(tmp_path, ["docker"], variable)
    assert (done.returncode != 0, done.stdout, done.stderr.split()[0]) == (True, "", variable.partition("=")[0])


@pytest.mark.parametrize("registry", ["my_user", "localhost:5000", "[::1]:5000/a/b", "Registry.example/team_1"])
def test_a_registry_may_have_a_port_and_a_path(tmp_path, template, registry):
    assert f"--tag {registry}/waterline:" in make_image(tmp_path, ["docker"], f"REGISTRY={registry}").stdout
    assert f"{registry}/waterline:" in template({"image": {"registry": registry}}).stdout


@pytest.mark.parametrize("registry", ["https://registry.example", "registry.example/Team", "registry.example:abc", "-"])
def test_the_build_and_the_chart_refuse_the_same_registries(tmp_path, template, registry):
    assert make_image(tmp_path, ["docker"], f"REGISTRY={registry}").stderr.startswith("REGISTRY must be")
    refused = template({"image": {"registry": registry}})
    assert (refused.returncode != 0, "registry" in refused.stderr) == (True, True)
