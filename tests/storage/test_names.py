import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from pilotfish.storage.names import blob_name, place_for
from pilotfish.storage.records.registry import domain_key
from pilotfish.storage.values import check_key

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
hosts = st.text("ab09.-_:[]", min_size=1, max_size=253) | st.ip_addresses().map(str)


@seeded
@given(hosts, st.integers(0, 19))
@example("a" * 253, 19)
@example("a." * 126 + "a", 19)
@example("-.-", 0)
def test_any_host_has_legal_names(host, generation):
    place = place_for(host, generation=generation)
    assert re.fullmatch(r"[A-Za-z][A-Za-z0-9]{2,62}", place.table)
    assert re.fullmatch(r"(?=.{3,63}$)[a-z0-9]+(-[a-z0-9]+)*", place.container)
    check_key(place.partition)
    check_key(domain_key(host))


@seeded
@given(hosts, st.sets(st.text("a.-", max_size=4), min_size=2))
@example("a", {"-b.com", "b.com", ".b.com"})
@example("x" * 240, {"a", "b"})
def test_hosts_that_look_alike_have_distinct_names(stem, endings):
    places = [place_for(stem + ending, generation=generation) for ending in endings for generation in (0, 1)]
    for part in ("table", "partition", "container"):
        assert len({getattr(place, part).lower() for place in places}) == len(places)


@seeded
@given(st.text() | st.text("/.a\\%?# \n", max_size=300), st.text() | st.just("text/html"))
@example("/" + ("x" * 300 + "/") * 300 + "y" * 300 + ".html", "")
@example("/.././a./..", "")
def test_any_path_has_a_legal_blob_name_of_its_own(path, content_type):
    name = blob_name(path, content_type)
    assert len(name) <= 1024
    assert len(name.split("/")) <= 254
    assert all(re.fullmatch(r"[\w.-]*[\w-]", segment, re.ASCII) for segment in name.split("/"))
    assert name != blob_name(path, content_type)


def test_names_are_readable_and_never_change():
    place = place_for("example.com")
    assert (place.table, place.container) == ("dexamplecoma379a6f6eeafb9a5", "d-example-com-a379a6f6eeafb9a5")
    assert re.fullmatch(
        r"docs/intro\.[\w-]+\.html", blob_name("/docs/intro.php?x=/y", "text/html; charset=x")
    )
