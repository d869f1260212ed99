"""A member of an app team, who runs Waterline with roles in one namespace."""

import json


class Member:
    def __init__(self, box, name, *roles, namespace="shop"):
        self.box, self.namespace = box, namespace
        box.kubectl("create", "serviceaccount", name, "-n", namespace)
        for index, role in enumerate(roles):
            account = f"--serviceaccount={namespace}:{name}"
            box.kubectl("create", "rolebinding", f"{name}-{index}", role, account, "-n", namespace)
        self.kubeconfig = box.plane.write_kubeconfig(box.kubectl("create", "token", name, "-n", namespace).strip())

    def run(self, *args, rules=None):
        return self.box.waterline(*args, "--kubeconfig", self.kubeconfig, policy=rules)

    def text(self, *args, rules=None):
        done = self.run(*args, "-n", self.namespace, rules=rules)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def json(self, *args, rules=None):
        return json.loads(self.text(*args, "-o", "json", rules=rules))
