import json
import shutil
import zipfile

import geopandas as gpd
import numpy as np
import pytest
import shapely
from test_zone_events import BOX, CABLE, zones

from trajad_core.errors import TrajadError
from trajad_core.events.settings import EventSettings
from trajad_core.waters import Waters
from trajad_core.waters.zone_files import read_zones
from trajad_core.waters.zones import updated, zones_to_geojson


def test_zones_survive_being_stored():
    given = (*zones(BOX, Name="Farm"), *zones(CABLE, report_entry=False))
    assert read_zones(json.dumps(zones_to_geojson(given))) == given


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"name,lat", "holds no shapes"),
        ("nowhere.gpkg", "no zone file"),
        ("[1]", "holds no shapes"),
        ('{"type": "FeatureCollection", "features": []}', "0 features"),
        ('{"type": "Feature", "geometry": null}', "no valid geometry"),
        ('{"type": "Point", "coordinates": [350000, 6040000]}', "WGS 84"),
        (
            '{"type": "Feature", "properties": {"width_m": "wide"}, '
            '"geometry": {"type": "Point", "coordinates": [4, 5]}}',
            "width",
        ),
    ],
)
def test_bad_zone_file_names_the_cause(text, cause):
    with pytest.raises(TrajadError, match=cause):
        read_zones(text)


def test_a_named_zone_is_replaced_and_a_numbered_one_gets_a_free_number():
    first, again = zones(BOX, name="Farm"), zones(CABLE, name="Farm")
    now = updated([*first, *zones(BOX)], [*again, *zones(CABLE), *zones(BOX)])
    assert [(zone.name, zone.area.equals(BOX)) for zone in now] == [
        ("Zone 1", True),
        ("Farm", False),
        ("Zone 2", False),
    ]


def test_stored_zones_that_share_a_number_are_told_apart():
    stored = json.dumps(zones_to_geojson([*zones(BOX), *zones(CABLE)]))
    assert [zone.name for zone in read_zones(stored)] == ["Zone 1", "Zone 2"]


@pytest.mark.parametrize("form", ["frame", "geojson", "projected.geojson", "gpkg", "zip", "uploaded zip"])
def test_any_format_and_crs_gives_the_same_zones_and_counts_those_without_a_shape(form, tmp_path):
    drawn = gpd.GeoDataFrame(
        {"Name": ["Lost", "NordBalt"], "width_m": [None, 1000]}, geometry=[None, CABLE], crs=4326
    )
    source = drawn if form == "geojson" else drawn.to_crs(32631)
    if "zip" in form:
        source.to_file(tmp_path / "shapes")
        source = shutil.make_archive(tmp_path / "cables", "zip", tmp_path / "shapes")
        source = (tmp_path / "cables.zip").read_bytes() if "uploaded" in form else source
    elif form != "frame":
        source.to_file(source := tmp_path / f"cables.{form}")
    read = read_zones(source)
    assert [(zone.name, zone.role) for zone in read] == [("NordBalt", "cable")]
    assert read.notes == ("Left out 1 zone without a geometry.",)
    # 44.5 km by 1 km, with two round ends
    assert gpd.GeoSeries([read[0].area], crs=4326).to_crs(32631).area[0] == pytest.approx(45.3e6, rel=0.005)
    assert read[0].area.contains(CABLE)


def test_shapes_and_zones_already_read():
    assert read_zones(BOX) == read_zones(gpd.GeoSeries([BOX])) == read_zones(list(zones(BOX))) == zones(BOX)
    assert read_zones(shapely.Point(4, 56))[0].is_always_closed


KML = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document>
<Style id="pen"><LineStyle><width>400</width></LineStyle></Style>
<Folder><name>Zones</name><Placemark><name>Żuławy</name><Polygon><outerBoundaryIs><LinearRing>
<coordinates>4,56,0 4.1,56,0 4.1,56.1,0 4,56.1,0 4,56,0</coordinates>
</LinearRing></outerBoundaryIs></Polygon></Placemark></Folder>
<Folder><name>Zones</name><Placemark><styleUrl>#pen</styleUrl>
<ExtendedData><Data name="OBJNAM"><value>NordLink</value></Data></ExtendedData>
<LineString><coordinates>5,56 5,56.1</coordinates></LineString></Placemark></Folder>
</Document></kml>"""


@pytest.mark.parametrize("form", ["kml", "kmz", "content"])
def test_kml(tmp_path, form):
    (tmp_path / "zones.kml").write_text(KML, encoding="utf-8")
    with zipfile.ZipFile(tmp_path / "zones.kmz", "w") as packed:
        packed.writestr("doc.kml", KML)
        packed.writestr("files/icon.png", b"\x89PNG")
    area, cable = read_zones(KML.encode() if form == "content" else tmp_path / f"zones.{form}")
    assert (area.name, area.area.bounds) == ("Żuławy", (4, 56, 4.1, 56.1))
    assert (cable.name, cable.area) == (
        "NordLink",
        read_zones(shapely.LineString([(5, 56), (5, 56.1)]))[0].area,
    )


@pytest.mark.parametrize(
    ("given", "width_m", "note"),
    [
        ({"Width": 12}, 500, '"width" of 1 zone (12) was not used: the corridor is 500 m'),
        ({"WIDTH": "thin"}, 500, "(thin) was not used"),
        ({"width": 1000}, 1000, "(1000) was taken for the corridor in metres, in place of 500 m"),
        ({"width_m": 12, "width": 1000}, 12, ""),
    ],
)
def test_a_bare_width_never_changes_a_corridor_silently(given, width_m, note):
    read = read_zones(gpd.GeoDataFrame([given], geometry=[CABLE], crs=4326))
    assert read[0].area == read_zones(CABLE, width_m)[0].area
    assert len(read.notes) == bool(note) and note in "".join(read.notes)


def test_waters_give_the_zones_of_a_role():
    given = [*zones(BOX, name="Range"), *zones(BOX, name="Roads", role="Anchorage")]
    waters, lat, lon = Waters(EventSettings(), given), np.array([56.0, 57.0]), np.full(2, BOX.centroid.x)
    assert waters.zones_of("anchorage") == given[1:]
    assert waters.zones_at(lat, lon, "anchorage").to_list() == ["Roads", None]
    assert waters.zones_at(lat, lon, "cable").to_list() == [None, None]
