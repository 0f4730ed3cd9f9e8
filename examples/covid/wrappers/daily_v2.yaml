# From 1 March 2020: coordinates are added.
source: daily
read:
  path: ${COVID_DATA}/*.csv
columns:
  Confirmed: {default: 0}
  Deaths: {default: 0}
  Last Update: {timezone: UTC}
attributes:
  day: CAST(strptime(_file, '%m-%d-%Y.csv') AS DATE)
  name: trim("Country/Region")
  province: '"Province/State"'
  updated: '"Last Update"'
view: |
  ?r a :Report ; :day ?day ; :country ?c ; :province ?province ; :updated ?updated ;
     :confirmed ?Confirmed ; :deaths ?Deaths ;
     :latitude ?Latitude ; :longitude ?Longitude .
  ?c :name ?name .
