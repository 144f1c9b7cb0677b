"""The paper's 15 land-use classes, and how the classes of MLIT's two 100 m meshes map onto them."""

from enum import StrEnum

LAND_USE_M = 500  # the smallest cell that holds whole 100 m labels and whole 125 m places


class LandUse(StrEnum):
    """The classes of the paper's Table 3, in its order and with its names."""

    FARMLAND = "Farmland"
    FOREST = "Forest"
    WASTE = "Waste"
    HIGH_RISE = "High-rise bldgs"
    FACTORIES = "Factories"
    LOW_RISE = "Low-rise bldgs"
    ROADS = "Roads"
    RAILROADS = "Railroads"
    PUBLIC = "Public facilities"
    VACANT = "Vacant ground"
    PARKS = "Parks"
    RIVERS = "Rivers and lakes"
    SEASHORE = "Seashore"
    SEA = "Sea areas"
    GOLF = "Golf courses"


# MLIT's L03-b-u class codes. The paper does not say which it merged; the two pairs here are the only ones
# that leave its 15 names: paddies with other fields, and low-rise with dense low-rise.
MLIT_CLASSES = {
    "0100": LandUse.FARMLAND,
    "0200": LandUse.FARMLAND,
    "0500": LandUse.FOREST,
    "0600": LandUse.WASTE,
    "0701": LandUse.HIGH_RISE,
    "0702": LandUse.FACTORIES,
    "0703": LandUse.LOW_RISE,
    "0704": LandUse.LOW_RISE,
    "0901": LandUse.ROADS,
    "0902": LandUse.RAILROADS,
    "1001": LandUse.PUBLIC,
    "1002": LandUse.VACANT,
    "1003": LandUse.PARKS,
    "1100": LandUse.RIVERS,
    "1400": LandUse.SEASHORE,
    "1500": LandUse.SEA,
    "1600": LandUse.GOLF,
}

# MLIT's national L03-b has the same columns and 12 classes. These two stand for the seven codes 0701 to 0704 and
# 1001 to 1003, which only the urban mesh tells apart.
MLIT_NATIONAL_CLASSES = {"0700": "Buildings", "1000": "Other land"}
