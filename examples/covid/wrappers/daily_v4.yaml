# From 29 May 2020: two rates are added.
source: daily
read:
  path: ${COVID_DATA}/*.csv
columns:
  Confirmed: {default: 0}
  Deaths: {default: 0}
  Last_Update: {timezone: UTC}
attributes:
  day: CAST(strptime(_file, '%m-%d-%Y.csv') AS DATE)
  name: trim(Country_Region)
  province: Province_State
  updated: Last_Update
  fatalityRatio: '"Case-Fatality_Ratio"'
view: |
  ?r a :Report ; :day ?day ; :country ?c ; :province ?province ; :updated ?updated ;
     :confirmed ?Confirmed ; :deaths ?Deaths ;
     :county ?Admin2 ; :latitude ?Lat ; :longitude ?Long_ ;
     :incidenceRate ?Incidence_Rate ; :fatalityRatio ?fatalityRatio .
  ?c :name ?name .
