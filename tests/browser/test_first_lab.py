"""The tutorial, with real JupyterLab."""

from playwright.sync_api import expect

from tests.rig.sandbox import Sandbox, is_alive
from tests.rig.tutorial import create_lab, start_again_and_read, walk


def test_from_signing_in_to_a_file_that_outlives_the_sandbox(visit, tmp_path):
    with Sandbox(tmp_path, stub=False) as sandbox:
        assert f"URL:       {sandbox.url}" in sandbox.output
        assert f"Password:  {sandbox.report['password']}" in sandbox.output
        at_real_path = "bubblewrap is not permitted" not in sandbox.output
        path = repr("/home/jovyan/prueba.txt" if at_real_path else "prueba.txt")
        page = visit(sandbox, "ana")
        with sandbox.paused("kube-controller-manager"):
            card = create_lab(page)
            expect(card.locator("[data-state]")).to_have_text("preparing")
        walk(page, sandbox, card, path)

        page.close()
        family = sandbox.family()
        assert sandbox.stop() == 0
        assert [process for process in family if is_alive(process)] == []
        sandbox.start()
        page = visit(sandbox, "ana")
        card = page.get_by_role("region", name="prueba-gpu")
        expect(start_again_and_read(page, sandbox, card, path)).to_have_text("hola")
        expect(page.locator(".labspawner-status")).to_have_text("prueba-gpu · 12 / 12 GiB VRAM")
