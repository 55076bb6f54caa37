import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.rig.kube import bare_pod
from tests.rig.people import unique
from tests.rig.waiting import eventually

_PROBE = "webhook-probe"


@contextmanager
def intercepting(kube, namespace, verdict):
    """Have the real API server ask `verdict(object)` about each new pod and claim.

    It returns None to allow, or the status with which the API server is to refuse.
    """

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            status = {"code": 418} if request["name"] == _PROBE else verdict(request["object"])
            review["response"] = {"uid": request["uid"], "allowed": not status, "status": status}
            body = json.dumps(review).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    certificate = Path(kube.certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    name = unique("faults")
    webhook = {
        "name": "faults.labspawner.io",
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}/",
            "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
        },
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods", "persistentvolumeclaims"],
                "operations": ["CREATE"],
            }
        ],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 30,
        "admissionReviewVersions": ["v1"],
    }
    plural = "validatingwebhookconfigurations"
    kube.create(plural, None, {"metadata": {"name": name}, "webhooks": [webhook]})
    try:
        probe = bare_pod(_PROBE, {})
        eventually(
            lambda: kube.call("POST", "pods?dryRun=All", namespace, body=probe).status_code == 418
        )
        yield
    finally:
        kube.delete(plural, None, name)
        server.shutdown()
        server.server_close()
