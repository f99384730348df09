"""What a DICOM header says of the examination."""

import re

import pydicom

from tblesion.films.limits import Refusal

# Radiographs, and the codes that scanned, photographed or converted films are given.
_FILM_MODALITIES = frozenset({"", "CR", "DX", "DR", "RG", "XR", "OT", "SC", "XC"})
_LATERAL_VIEWS = frozenset({"LL", "RL", "LAT", "LATERAL"})
_CHEST = re.compile("CHEST|THORAX|TORAX|LUNG")
# Sites fill the body part in freely and in any language, so only a word that is known to mean another part refuses.
_OTHER_PARTS = re.compile(
    r"(?<![A-Z])(ABDOMEN|ABDOMENPELVIS|ANKLE|ARM|BREAST|CALCANEUS|CLAVICLE|COCCYX|ELBOW|EXTREMITY|FACE|FEMUR|FIBULA"
    r"|FINGER|FOOT|FOREARM|HAND|HEAD|HIP|HUMERUS|JAW|KNEE|KUB|LEG|LIMB|MANDIBLE|NECK|ORBIT|PATELLA|PELVIS|SACRUM"
    r"|SCAPULA|SHOULDER|SINUS|SKULL|[CTLS]{0,2}SPINE|THIGH|THUMB|TIBIA|TOE|WRIST)S?(?![A-Z])"
)
_MEND = "Only frontal chest radiographs can be read: leave it out, or correct the header"


def check_chest_film(header: pydicom.Dataset) -> None:
    """Refuse what the header names as something else than one frontal chest radiograph."""
    modality, part, view = (_code(header, keyword) for keyword in ("Modality", "BodyPartExamined", "ViewPosition"))
    if modality not in _FILM_MODALITIES:
        name = modality if re.fullmatch("[A-Z]{2,8}", modality) else "an unknown one"
        raise Refusal(f"the DICOM header gives the modality as {name}. {_MEND}")
    if (other := _OTHER_PARTS.search(part)) and not _CHEST.search(part):
        raise Refusal(f"the DICOM header gives the body part as {other[0]}. {_MEND}")
    if view in _LATERAL_VIEWS:
        raise Refusal(f"the DICOM header gives the view as lateral. {_MEND}")
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise Refusal(f"the DICOM file holds {frames} frames. Export the film as a single image")


def _code(header: pydicom.Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip().upper()
