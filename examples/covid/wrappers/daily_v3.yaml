# From 22 March 2020: columns are renamed, and counties added.
source: daily
read:
  path: ${COVID_DATA}/*.csv
columns:
  Confirmed: {default: 0}
  Deaths: {default: 0}
  Last_Update: {formats: "%m/%d/%y %H:%M", timezone: UTC}
attributes:
  day: CAST(strptime(_file, '%m-%d-%Y.csv') AS DATE)
  name: trim(Country_Region)
  province: Province_State
  updated: Last_Update
view: |
  ?r a :Report ; :day ?day ; :country ?c ; :province ?province ; :updated ?updated ;
     :confirmed ?Confirmed ; :deaths ?Deaths ;
     :county ?Admin2 ; :latitude ?Lat ; :longitude ?Long_ .
  ?c :name ?name .
