// What JupyterLab loads first: a module-federation container, written by hand so that nothing is built.
(() => {
  const here = document.currentScript.src;
  const NEEDED = {
    apputils: "@jupyterlab/apputils",
    coreutils: "@jupyterlab/coreutils",
    docmanager: "@jupyterlab/docmanager",
    services: "@jupyterlab/services",
    statusbar: "@jupyterlab/statusbar",
    translation: "@jupyterlab/translation",
    ui: "@jupyterlab/ui-components",
    widgets: "@lumino/widgets",
  };
  let scope;

  async function shared(name) {
    const versions = Object.values(scope[name]);
    return (await (versions.find((each) => each.loaded) ?? versions[0]).get())();
  }

  async function plugins() {
    if (!Object.values(NEEDED).every((name) => scope[name])) return [];
    const loading = Object.entries(NEEDED).map(async ([key, name]) => [key, await shared(name)]);
    const { makePlugin } = await import(new URL("plugin.js", here));
    return [makePlugin(Object.fromEntries(await Promise.all(loading)))];
  }

  (window._JUPYTERLAB ??= {}).labspawner = {
    init(given) {
      scope = given;
    },
    async get() {
      const made = await plugins();
      return () => ({ __esModule: true, default: made });
    },
  };
})();
