-- Sends each MR series to the modality named "bmcad" once it has stopped growing.
function OnStableSeries(seriesId, tags, metadata)
  if tags["Modality"] == "MR" then
    RestApiPost("/modalities/bmcad/store", DumpJson({ Resources = { seriesId }, Asynchronous = true }, false))
  end
end
