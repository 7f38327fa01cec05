"""The names of a study's folders, which no batch command may write into."""

IMAGES = "images"
ANNOTATIONS, CLASS_MAPS, DRAFTS, CONSENSUS = "annotations", "class_maps", "drafts", "consensus"
PRACTICE, FLAGS, RETURNED, STARTS = "practice", "flags", "returned", "starts"
