"""Reaching Prometheus as it is really deployed."""

import ssl

import pytest
from certipy import Certipy
from traitlets.config import Config

from labspawner.cluster.metrics.prometheus import PrometheusError
from labspawner.hub.config.settings import Labs, SettingsError
from tests.unit.cluster.fake_prometheus import serving

SECRET = "made-up-secret"
URL = "http://prometheus.invalid"


def labs(**settings):
    return Labs.load(Config({"Labs": {f"prometheus_{k}": v for k, v in settings.items()}}))


async def read(server, **settings):
    return await labs(url=server.url, **settings).prometheus().now(60)


@pytest.fixture
async def server():
    async with serving() as server:
        yield server


@pytest.fixture
def token(tmp_path):
    (path := tmp_path / "token").write_text(f"{SECRET}\n")
    return path


async def test_a_server_that_refuses_a_regex_on_names_gives_values_and_peaks(server):
    server.add("DCGM_FI_DEV_GPU_UTIL", 0, peak=80, UUID="GPU-0", namespace="lab", pod="nb")
    series = (await read(server)).pods["lab/nb"]["DCGM_FI_DEV_GPU_UTIL"]
    assert (series.values, series.peak) == ({"GPU-0": 0}, 80)


async def test_every_query_has_the_tenant_and_the_token_as_it_is_now(server, token):
    headers = {"X-Scope-OrgID": "physics"}
    source = labs(url=server.url, token_file=str(token), headers=headers).prometheus()
    for current in (SECRET, "renewed"):
        token.write_text(f"{current}\n")
        server.headers.clear()
        await source.now(60)
        sent = {(each["Authorization"], each["X-Scope-OrgID"]) for each in server.headers}
        assert sent == {(f"Bearer {current}", "physics")}


async def test_a_private_authority_is_trusted_only_if_it_is_given(tmp_path):
    store = Certipy(store_dir=str(tmp_path))
    authority = store.create_ca("authority")["files"]["cert"]
    files = store.create_signed_pair("server", "authority", alt_names=["IP:127.0.0.1"])["files"]
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(files["cert"], files["key"])
    async with serving(context) as server:
        server.add("HostCoreUtilization", 50, deviceuuid="GPU-0")
        with pytest.raises(PrometheusError, match=r"Labs\.prometheus_ca_file"):
            await read(server)
        assert (await read(server, ca_file=authority)).cards["GPU-0"].peak == 50


@pytest.mark.parametrize(
    ("status", "text", "told"),
    [
        (401, SECRET, "status 401; see Labs.prometheus_token_file"),
        (500, SECRET, "status 500"),
        (200, f"{SECRET}\nsecond line", "no usable answer"),
        (200, None, "Labs.prometheus_token_file cannot be read"),
    ],
)
async def test_a_failure_is_told_without_the_token(server, token, status, text, told):
    server.status = status
    source = labs(url=server.url, token_file=str(token)).prometheus()
    if text:
        token.write_text(text)
    else:
        token.unlink()
    with pytest.raises(PrometheusError) as raised:
        await source.now(60)
    assert told in str(raised.value)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"url": "prometheus.invalid"}, "Labs.prometheus_url: "),
        ({"url": f"http://ana:{SECRET}@[::1"}, "Labs.prometheus_url: "),
        ({"url": f"http://ana:{SECRET}@prometheus.invalid", "token_file": "t"}, "only one of"),
        ({"token_file": "t", "headers": {"AUTHORIZATION": SECRET}}, "only one of"),
        ({"headers": {"X Tenant": SECRET}}, "Labs.prometheus_headers"),
        ({"headers": {"Authorization": f"{SECRET}\n"}}, "Labs.prometheus_headers"),
        ({"ca_file": "no-such-file.pem"}, "Labs.prometheus_ca_file: "),
        ({"token_file": SECRET}, "Labs.prometheus_token_file: There is no such file."),
        ({"url": "", "token_file": __file__}, "Labs.prometheus_url: The other settings"),
        ({"headers": {"X-Scope-OrgID": 1}}, "Put a number in quotes."),
        ({"ca_file": __file__}, "Labs.prometheus_ca_file: "),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(settings, told):
    with pytest.raises(SettingsError) as raised:
        labs(**{"url": URL, **settings}).prometheus()
    assert told in str(raised.value)
    assert SECRET not in str(raised.value)


def test_headers_are_left_out_of_the_settings_that_are_shown():
    assert SECRET not in str(labs(url=URL, headers={"Authorization": SECRET}).without_secrets())
