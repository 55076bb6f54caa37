"""The site's template has fields beside the profiles, one of them named as one of ours."""

c.KubeSpawner.profile_list = [
    {"display_name": name, "kubespawner_override": {"image": name}} for name in ("r", "julia")
]
c.KubeSpawner.profile_form_template = """
{% for each in profile_list %}
<label><input type="radio" name="profile" value="{{ each.slug }}" {{ "checked" if loop.last }}>
  Site's {{ each.slug }}</label>
{% endfor %}
<label>Cards <input name="gpus" value="none"></label>
"""
c.KubeSpawner.options_from_form = lambda form: {
    key: values[0] for key, values in form.items() if key != "_xsrf"
}
c.KubeSpawner.environment = {"OPTIONS": lambda spawner: repr(sorted(spawner.user_options.items()))}
