name: sst-napari
display_name: Segmentation Trees
visibility: public
categories: [Annotation, Segmentation, Visualization]
contributions:
  commands:
    - {id: sst-napari.explore, title: Explore, python_name: "sst_napari_plugin.widgets.workbench:Explore"}
    - {id: sst-napari.refine, title: Refine, python_name: "sst_napari_plugin.widgets.workbench:Refine"}
    - {id: sst-napari.compare, title: Compare, python_name: "sst_napari_plugin.widgets.workbench:Compare"}
    - {id: sst-napari.annotate, title: Annotate, python_name: "sst_napari_plugin.widgets.workbench:Annotate"}
    - {id: sst-napari.review, title: Review, python_name: "sst_napari_plugin.widgets.workbench:Review"}
    - {id: sst-napari.train, title: Train, python_name: "sst_napari_plugin.widgets.workbench:Train"}
    - {id: sst-napari.classes, title: Classes, python_name: "sst_napari_plugin.widgets.workbench:Classes"}
    - {id: sst-napari.read, title: Read images with their axes and calibration, python_name: "sst_napari_plugin.reader:get_reader"}
    - {id: sst-napari.photo, title: Open the photo, python_name: "sst_napari_plugin.sample_data.bundled:photo"}
    - {id: sst-napari.nuclei, title: Open the nuclei, python_name: "sst_napari_plugin.sample_data.bundled:nuclei"}
    - {id: sst-napari.synthetic, title: Open the synthetic scene, python_name: "sst_napari_plugin.sample_data.synthetic:layers"}
    - {id: sst-napari.volume, title: Open the synthetic volume, python_name: "sst_napari_plugin.sample_data.synthetic:volume"}
  widgets:
    - {command: sst-napari.explore, display_name: Explore}
    - {command: sst-napari.refine, display_name: Refine}
    - {command: sst-napari.compare, display_name: Compare}
    - {command: sst-napari.annotate, display_name: Annotate}
    - {command: sst-napari.review, display_name: Review}
    - {command: sst-napari.train, display_name: Train}
    - {command: sst-napari.classes, display_name: Classes}
  readers:
    - command: sst-napari.read
      accepts_directories: true
      filename_patterns: [
        "*.png", "*.jpg", "*.jpeg", "*.jfif", "*.jpe", "*.bmp", "*.webp", "*.gif", "*.apng",
        "*.ppm", "*.pgm", "*.pbm", "*.pnm", "*.jp2", "*.j2k", "*.avif", "*.tga", "*.tif",
        "*.tiff", "*.btf", "*.tf8", "*.lsm", "*.stk", "*.svs", "*.ndpi", "*.scn", "*.qptiff",
        "*.bif", "*.nd2", "*.czi", "*.lif", "*.nii", "*.nii.gz", "*.zarr", "*.mat", "*.npz",
        "*.geojson", "*.roi", "*.zip"
      ]
  sample_data:
    - {command: sst-napari.photo, key: photo, display_name: "Coffee (photo by Rachel Michetti, CC0)"}
    - {command: sst-napari.nuclei, key: nuclei, display_name: "Colon nuclei (microscopy by CMMI, no known copyright)"}
    - {command: sst-napari.synthetic, key: synthetic, display_name: Synthetic scene with four ground truths}
    - {command: sst-napari.volume, key: volume, display_name: Synthetic nuclei in 3D}
